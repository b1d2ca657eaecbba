"""How well the policies play, and whether the target has been reached."""

import json
import logging
import math
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rljob.rollout.episodes import Episodes
from rljob.rollout.self_play.batch import GAME_KEYS
from rljob.spec.job import Spec
from rljob.spec.outcome import Result
from rljob_learner.evaluation.cohorts import Cohort
from rljob_learner.self_play.standings import Standings

log = logging.getLogger(__name__)

_EPISODES_BEFORE_WARNING = 20


class Means(NamedTuple):
    returns: dict[str, float | None]
    """By policy."""
    infos: dict[str, float | None]
    """By key."""
    length: float | None


class EpisodeStats:
    def __init__(self, spec: Spec, policies: list[str]) -> None:
        self._spec = spec
        self.judged = spec.stop.policy or policies[0]
        self._returns = {name: self._window() for name in policies}
        self._lengths = self._window()
        self._infos = {key: self._window() for key in spec.info_metrics}
        self._cohorts: deque[Cohort] = deque()
        """The fewest of the latest that hold a window of episodes."""
        self._in_cohorts = 0
        self._unbiased_return: float | None = None
        self._warned_of_info = False
        self.episodes = self.evaluations = 0
        self.evaluated_at = 0
        """The env steps when the last evaluation ended."""
        self.last_evaluation: float | None = None
        self.last_infos: dict[str, float | None] = dict.fromkeys(
            spec.evaluation_environment.info_metrics if spec.evaluation else ()
        )
        self.standings = Standings(spec.self_play, spec.stop.window) if spec.self_play else None
        if self.standings and spec.evaluation:
            self.last_infos |= dict.fromkeys(self.standings.metrics())
        self.best_evaluation: float | None = None
        """The return of the best evaluation, by whichever metric picks that."""
        self._best_score = -math.inf

    def add(self, each: Mapping[str, Episodes], cohorts: Sequence[Cohort] = ()) -> None:
        if cohorts:
            self._add_cohorts(cohorts)
        if not any(len(episodes.returns) for episodes in each.values()):
            return
        for name, episodes in each.items():
            self._returns[name].extend(episodes.returns.tolist())
        judged = each[self.judged]
        self.episodes += len(judged.returns)
        self._lengths.extend(judged.lengths.tolist())
        if self.standings:
            self.standings.add(judged.infos[:, -len(GAME_KEYS) :])
        for key, column in zip(self._spec.info_metrics, judged.infos.T, strict=False):
            self._infos[key].extend(column[np.isfinite(column)].tolist())
        if self.episodes >= _EPISODES_BEFORE_WARNING:
            self.warn_of_missing_info()

    def warn_of_missing_info(self) -> None:
        if self.episodes and not self._warned_of_info:
            self._warned_of_info = True
            for key in (key for key, window in self._infos.items() if not window):
                log.warning(
                    "infoMetrics: none of the first %d episodes had a number under %r in the info "
                    "of its last step, so that column is empty",
                    self.episodes,
                    key,
                )

    def add_evaluation(self, each: Mapping[str, Episodes], env_steps: int) -> bool:
        """Returns whether it is the best so far. Of equals, the later has trained longer."""
        self.evaluations, self.evaluated_at = self.evaluations + 1, env_steps
        played = each[self.judged]
        self.last_evaluation = _mean(played.returns.tolist())
        means = [_mean(column[np.isfinite(column)].tolist()) for column in played.infos.T]
        keys = self._spec.evaluation_environment.info_metrics
        self.last_infos = dict(zip_longest(keys, means[: len(keys)]))
        if self.standings:
            self.last_infos |= self.standings.metrics(played.infos[:, -len(GAME_KEYS) :])
        # The policy that reaches these targets is the one to keep, whatever its score.
        ends_the_run = bool(self._spec.stop.self_play_targets) and not self._shortfall()
        if (score := self._score()) is None or (score < self._best_score and not ends_the_run):
            return False
        self.best_evaluation, self._best_score = self.last_evaluation, score
        return True

    @property
    def evaluation_state(self) -> tuple[Any, ...]:
        """For the leader to pass on, since no other learner evaluates."""
        returns = (self.last_evaluation, self.best_evaluation)
        return self.evaluations, self.evaluated_at, *returns, self.last_infos

    @evaluation_state.setter
    def evaluation_state(self, state: tuple[Any, ...]) -> None:
        self.evaluations, self.evaluated_at, *returns, self.last_infos = state
        self.last_evaluation, self.best_evaluation = returns

    @property
    def judged_return(self) -> float | None:
        """The return that is held against the target."""
        return self.best_evaluation if self._spec.evaluation else self._unbiased_return

    def returns(self, policy: str) -> Sequence[float]:
        """Those of its latest training episodes."""
        return self._returns[policy]

    def self_play_metrics(self) -> dict[str, float | None]:
        """Those that targets are held against: the last evaluation's, or else those of training."""
        if self.standings is None:
            return {}
        return self.last_infos if self._spec.evaluation else self.standings.metrics()

    def self_play_summary(self) -> dict[str, Any]:
        """As the status and `result.json` have it."""
        if not (self.standings and self._spec.self_play):
            return {}
        metrics, names = (
            self.self_play_metrics(),
            (each.name for each in self._spec.self_play.fixed),
        )
        rates = {name: rate for name in names if (rate := metrics[f"win_rate/{name}"]) is not None}
        return {"rating": self.standings.rating, "win_rates": rates}

    def final_returns(self) -> dict[str, Any]:
        """As `result.json` has them."""
        training, judged = _mean(self._returns[self.judged]), self.judged_return
        judging = self._spec.evaluation or (self._spec.stop.mean_return, judged).count(None) == 0
        return {
            "mean_return": judged if judging else training,
            "training_return": training,
            "evaluation_return": self.best_evaluation,
            **self.self_play_summary(),
        }

    def result_on_target(self) -> Result | None:
        target, achieved = self._spec.stop.mean_return, self.judged_return
        others = self._spec.stop.self_play_targets
        if target is None and not others:
            return None
        if (target is not None and (achieved is None or achieved < target)) or self._shortfall():
            return None
        reached = [] if target is None else [(f"the {self._measure}", achieved, target)]
        reached += [(name, self.self_play_metrics()[name], goal) for name, goal in others.items()]
        message = "; ".join(f"{what} is {x:g}, and the target {y:g}" for what, x, y in reached)
        return Result(phase="Succeeded", reason="TargetReached", message=message)

    def result_at_the_end(self) -> Result:
        """For a budget that was spent without the target being reached."""
        stop, achieved = self._spec.stop, self.judged_return
        if shortfall := self._shortfall():
            message = f"the budget ended with {shortfall}"
            return Result(phase="Failed", reason="TargetNotReached", message=message)
        if stop.mean_return is None:
            return Result(phase="Succeeded", reason="BudgetSpent", message="the budget is spent")
        if self._spec.evaluation and achieved is None:
            why = "before any evaluation did"
        elif achieved is not None:
            why = f"at a {self._measure} of {achieved:g}"
        elif len(self._lengths) < stop.window:
            why = f"after {len(self._lengths)} of the {stop.window} episodes in a window"
        else:
            why = f"before the first {stop.window} episodes to begin had all ended"
        message = f"the budget ended {why}, short of the target {stop.mean_return:g}"
        return Result(phase="Failed", reason="TargetNotReached", message=message)

    def result_when_stopped(self, message: str) -> Result:
        """For a run that a callback has stopped, without the target being reached."""
        if shortfall := self._shortfall():
            message = f"{message}, with {shortfall}"
            return Result(phase="Failed", reason="TargetNotReached", message=message)
        if (target := self._spec.stop.mean_return) is None:
            return Result(phase="Succeeded", reason="StoppedByCallback", message=message)
        message = f"{message}, short of the target {target:g}"
        return Result(phase="Failed", reason="TargetNotReached", message=message)

    def best_notes(self) -> dict[str, str]:
        """To be saved with the best policy."""
        notes = {"evaluatedPolicy": self.judged, "evaluatedReturn": repr(self.best_evaluation)}
        own = {"evaluatedBy": self._criterion, "evaluatedScore": repr(self._best_score)}
        return notes | (own if self._criterion else {})

    def adopt_best(self, notes: Mapping[str, str]) -> bool:
        """Returns whether the notes are of an evaluation that counts for this run."""
        judged, criterion = notes.get("evaluatedPolicy"), notes.get("evaluatedBy", "")
        if (judged, criterion) == (self.judged, self._criterion):
            self.best_evaluation = float(notes["evaluatedReturn"])
            self._best_score = float(notes.get("evaluatedScore", self.best_evaluation))
        return self.best_evaluation is not None

    def state_dict(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "evaluations": self.evaluations,
            "evaluated_at": self.evaluated_at,
            "last_evaluation": self.last_evaluation,
            "last_infos": self.last_infos,
            "windows": {name: np.array(window) for name, window in self._windows().items()},
            "cohorts": np.array(self._cohorts, np.float64).reshape(-1, 2),
        } | ({"standings": self.standings.state_dict()} if self.standings else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.episodes, self.evaluations = state["episodes"], state["evaluations"]
        self.evaluated_at, self.last_evaluation = state["evaluated_at"], state["last_evaluation"]
        self.last_infos = {key: state.get("last_infos", {}).get(key) for key in self.last_infos}
        for name, window in self._windows().items():
            window.extend(map(float, state["windows"].get(name, ())))
        if self.standings and "standings" in state:
            self.standings.load_state_dict(state["standings"])
        # The first release judged the target by its window.
        cohorts = state.get("cohorts", [(1, value) for value in self._returns[self.judged]])
        self._add_cohorts([Cohort(int(count), float(total)) for count, total in cohorts])

    def columns(self) -> dict[str, float | None]:
        row = {
            "mean_return": _mean(self._returns[self.judged]),
            "mean_length": _mean(self._lengths),
        }
        if self._spec.evaluation:
            row |= self.evaluation_columns()
        elif self._spec.stop.mean_return is not None:
            row["unbiased_return"] = self._unbiased_return
        if self.standings:
            row |= self.standings.metrics()
        means = self.means()
        if self._spec.policies:
            row |= {f"mean_return/{name}": mean for name, mean in means.returns.items()}
        return row | {f"info/{key}": mean for key, mean in means.infos.items()}

    def evaluation_columns(self) -> dict[str, float | None]:
        infos = {f"evaluation_info/{key}": mean for key, mean in self.last_infos.items()}
        return {"evaluation_return": self.last_evaluation, **infos}

    def means(self) -> Means:
        return Means(
            {name: _mean(window) for name, window in self._returns.items()},
            {key: _mean(window) for key, window in self._infos.items()},
            _mean(self._lengths),
        )

    @property
    def _measure(self) -> str:
        return "mean evaluation return" if self._spec.evaluation else "mean training return"

    @property
    def _criterion(self) -> str:
        """What makes two evaluations comparable. It is empty for the return on the same task."""
        settings = self._spec.evaluation.to_dict() if self._spec.evaluation else {}
        own = {
            key: settings[key] for key in ("environment", "metric", "minimize") if settings.get(key)
        }
        if self._spec.self_play:
            own["opponents"] = sorted(each.identity for each in self._spec.self_play.fixed)
        return json.dumps(own, sort_keys=True) if own else ""

    def _shortfall(self) -> str | None:
        """The first of self-play's targets that has not been reached, in words."""
        targets = self._spec.stop.self_play_targets
        metrics = self.self_play_metrics() if targets else {}
        for name, target in targets.items():
            if (value := metrics[name]) is None or value < target:
                known = "not yet known" if value is None else f"at {value:g}"
                return f"{name} {known}, short of the target {target:g}"
        return None

    def _score(self) -> float | None:
        """The last evaluation's, of which more is better."""
        settings = self._spec.evaluation
        if settings is None or settings.metric is None:
            return self.last_evaluation
        if (mean := self.last_infos.get(settings.metric)) is None:
            if self.evaluations == 1:
                log.warning(
                    "evaluation.metric: no episode had %r, so no policy is the best",
                    settings.metric,
                )
            return None
        return -mean if settings.minimizes else mean

    def _add_cohorts(self, added: Sequence[Cohort]) -> None:
        cohorts, window = self._cohorts, self._spec.stop.window
        cohorts.extend(added)
        self._in_cohorts += sum(cohort.episodes for cohort in added)
        while cohorts and self._in_cohorts - cohorts[0].episodes >= window:
            self._in_cohorts -= cohorts.popleft().episodes
        if self._in_cohorts >= window:
            self._unbiased_return = math.fsum(c.total_return for c in cohorts) / self._in_cohorts

    def _windows(self) -> dict[str, deque[float]]:
        returns = {f"return/{name}": window for name, window in self._returns.items()}
        infos = {f"info/{key}": window for key, window in self._infos.items()}
        return {"length": self._lengths, **returns, **infos}

    def _window(self) -> deque[float]:
        return deque(maxlen=self._spec.stop.window)


def _mean(values: "deque[float] | list[float]") -> float | None:
    return fmean(values) if values else None
