"""Which trial comes next, which stops early, and which is the best. It runs none of them."""

import random
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from optuna.trial import FrozenTrial, TrialState

from rljob.errors import InputError
from rljob.experiments import variants
from rljob.experiments.analysis.estimates import spelled
from rljob.experiments.display import share_spent
from rljob.experiments.search import identity, scores
from rljob.experiments.search.journal import Journal
from rljob.experiments.search.ranges import Range
from rljob.spec import RLJob
from rljob.spec.comparison import settings_of
from rljob.spec.outcome import Estimate, Result

JOURNAL = "study.log"

_NAME = "rljob"
_EXHAUSTED = "every combination was tried"
_RANDOM_TRIALS = 6
_DRAWS = 5000
# Trials report at each eighth of their budget. The worse half stops after 1, 2 and 4 of those.
_PARTS = 8
# One failure may be due to a trial's own values.
_ALIKE_FAILURES = 3


class Trial(NamedTuple):
    """Optuna keeps these as a trial's `user_attrs`. The last three are set when it ends."""

    number: int
    point: variants.Point
    reported: int = 0
    """The last of the budget's parts at which it was compared with the others."""
    stopped: bool = False
    """It was found to be behind there."""
    env_steps: int = 0
    failure: str = ""
    refused: bool = False


class Study:
    """Its folder must be locked, and one thread may use it at a time."""

    def __init__(self, folder: Path, base: RLJob, ranges: Mapping[str, Range]) -> None:
        identity.check(base, folder, JOURNAL)
        self._path, self._base, self._ranges = folder / JOURNAL, base, ranges
        self.metric, self._sign = scores.metric(base.spec), scores.sign(base.spec)
        self._column = "evaluation_return" if base.spec.evaluation else "mean_return"
        if self.metric:
            self._column = f"evaluation_info/{self.metric}"
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        journal = Journal(self._path)
        try:
            storage = optuna.storages.JournalStorage(journal)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._path} is damaged: {error}") from None
        halving = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=2)
        # Early on, the trials that earn the most are those that still break their constraints.
        pruner = optuna.pruners.NopPruner() if base.spec.constraints else halving
        # Optuna's `load_if_exists` adds a record to the journal each time.
        if not storage.get_all_studies():
            optuna.create_study(storage=storage, study_name=_NAME, direction="maximize")
        self._study = study = optuna.load_study(study_name=_NAME, storage=storage, pruner=pruner)
        stored = study.user_attrs.get("search")
        if (kept := identity.remembered(stored, base, ranges, folder)) != stored:
            study.set_user_attr("search", kept)
        self.token = str(kept["token"])
        with warnings.catch_warnings(action="ignore"):
            # A resumed search must not draw its first trials again.
            seed = (base.spec.seed + len(study.trials)) % 2**32
            study.sampler = optuna.samplers.TPESampler(
                n_startup_trials=_RANDOM_TRIALS, seed=seed, multivariate=True, constant_liar=True
            )
        algorithm = base.spec.algorithm.completed(base.spec.model.is_small_mlp)
        settings = settings_of(base.spec.model_copy(update={"algorithm": algorithm}))
        self._own = {path: each.parameter(settings.get(path)) for path, each in ranges.items()}
        """The manifest's own values, where the ranges hold them."""
        if not (self._begun() or study.get_trials(states=[TrialState.WAITING])):
            study.enqueue_trial({k: value for k, value in self._own.items() if value is not None})
        study_id = storage.get_study_id_from_name(_NAME)
        trial_id = partial(storage.get_trial_id_from_study_id_trial_number, study_id)
        self._running = {
            each.user_attrs["number"]: optuna.Trial(study, trial_id(each.number))
            for each in self._begun()
            if each.state == TrialState.RUNNING
        }

    @property
    def running(self) -> list[Trial]:
        """With those that were running when it was last open."""
        return list(map(_noted, self._running.values()))

    @property
    def pruned_count(self) -> int:
        return len(self._study.get_trials(False, [TrialState.PRUNED]))

    @property
    def ended(self) -> list[Trial]:
        return [_noted(t) for t in self._begun() if t.state != TrialState.RUNNING]

    def best(self) -> tuple[Trial, float] | None:
        """With its score."""
        if not self._study.get_trials(states=[TrialState.COMPLETE]):
            return None
        return _noted(self._study.best_trial), self._sign * self._study.best_value

    def next_trial(self, most: int) -> Trial | None:
        """None once that many have begun, or every combination has, or the first all fail alike."""
        failures = [each.failure for each in self.ended]
        is_hopeless = len(failures) >= _ALIKE_FAILURES and failures[0] and len(set(failures)) == 1
        tried = [each.user_attrs["point"] for each in self._begun()]
        while len(tried) < most and not (is_hopeless or self.notes(_EXHAUSTED)):
            trial = self._study.ask()
            point = self._point({p: own.suggest(trial, p) for p, own in self._ranges.items()})
            if point not in tried:
                trial.set_user_attr("number", len(tried))
                trial.set_user_attr("point", point)
                self._running[len(tried)] = trial
                return Trial(len(tried), point)
            # With the same seed, it could only repeat a score.
            self._study.tell(trial, state=TrialState.FAIL)
            if not self._enqueue_another(tried):
                self.note(_EXHAUSTED, True)
        return None

    def note(self, key: str, value: Any) -> None:
        self._study.set_user_attr(key, value)

    def notes(self, prefix: str) -> dict[str, Any]:
        """By the rest of their keys."""
        noted = self._study.user_attrs.items()
        return {key.removeprefix(prefix): value for key, value in noted if key.startswith(prefix)}

    def goes_on(self, number: int, rows: Iterable[Mapping[str, float]]) -> bool:
        """Takes new rows of a trial's progress. Once it has said no, it keeps to that."""
        trial = self._running[number]
        for row in (row for row in rows if self._column in row and not _noted(trial).stopped):
            part = int(_PARTS * share_spent(self._base.spec.stop, row))
            if _noted(trial).reported < part < _PARTS - 1:
                trial.set_user_attr("reported", part)
                trial.report(self._sign * row[self._column], part)
                if trial.should_prune():
                    trial.set_user_attr("stopped", True)
        return not _noted(trial).stopped

    def tell(self, number: int, result: Result) -> str:
        """Returns how the trial has ended, in words."""
        trial, score, failure = self._running.pop(number), self.score(result), ""
        if score:
            state, words = TrialState.COMPLETE, f"scored {spelled(score)}"
        elif _noted(trial).stopped and result.phase == "Suspended":
            state, words = TrialState.PRUNED, f"stopped early at {result.env_steps:,} steps"
        else:
            failure = scores.failure_of(self._base.spec, result)
            state, words = TrialState.FAIL, f"failed: {failure}"
        trial.set_user_attr("env_steps", result.env_steps)
        trial.set_user_attr("failure", failure)
        trial.set_user_attr("refused", result.reason == "InvalidJob")
        self._study.tell(trial, self._sign * score.mean if score else None, state)
        return words

    def score(self, result: Result) -> Estimate | None:
        return scores.score_of(self._base.spec, result)

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    def _begun(self) -> list[FrozenTrial]:
        return [each for each in self._study.get_trials(False) if "point" in each.user_attrs]

    def _point(self, parameters: Mapping[str, Any]) -> dict[str, str]:
        return {
            path: str(value) if value == self._own[path] else self._ranges[path].spell(value)
            for path, value in parameters.items()
        }

    def _enqueue_another(self, tried: list[dict[str, str]]) -> bool:
        generator = random.Random(len(tried))
        for _ in range(_DRAWS):
            parameters = {path: own.draw(generator) for path, own in self._ranges.items()}
            if self._point(parameters) not in tried:
                self._study.enqueue_trial(parameters)
                return True
        return False


def _noted(trial: optuna.trial.BaseTrial) -> Trial:
    return Trial(
        **{name: value for name, value in trial.user_attrs.items() if name in Trial._fields}
    )
