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
from rljob.spec.job import Spec
from rljob.spec.outcome import Result
from rljob_learner.evaluation.cohorts import Cohort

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
        self._infos = {key: self._window() for key in spec.environment.info_metrics}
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
        for key, column in zip(self._spec.environment.info_metrics, judged.infos.T, strict=True):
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
        self.last_infos = dict(zip_longest(self.last_infos, means))
        if (score := self._score()) is None or score < self._best_score:
            return False
        self.best_evaluation, self._best_score = self.last_evaluation, score
        return True

    @property
    def evaluation_state(self) -> tuple[int, int, float | None, float | None]:
        """For the leader to pass on, since no other learner evaluates."""
        return self.evaluations, self.evaluated_at, self.last_evaluation, self.best_evaluation

    @evaluation_state.setter
    def evaluation_state(self, state: tuple[int, int, float | None, float | None]) -> None:
        self.evaluations, self.evaluated_at, self.last_evaluation, self.best_evaluation = state

    @property
    def judged_return(self) -> float | None:
        """The return that is held against the target."""
        return self.best_evaluation if self._spec.evaluation else self._unbiased_return

    def returns(self, policy: str) -> Sequence[float]:
        """Those of its latest training episodes."""
        return self._returns[policy]

    def final_returns(self) -> dict[str, float | None]:
        """As `result.json` has them."""
        training, judged = _mean(self._returns[self.judged]), self.judged_return
        judging = self._spec.evaluation or (self._spec.stop.mean_return, judged).count(None) == 0
        return {
            "mean_return": judged if judging else training,
            "training_return": training,
            "evaluation_return": self.best_evaluation,
        }

    def result_on_target(self) -> Result | None:
        target, achieved = self._spec.stop.mean_return, self.judged_return
        if target is None or achieved is None or achieved < target:
            return None
        message = f"the {self._measure} is {achieved:g}, and the target {target:g}"
        return Result(phase="Succeeded", reason="TargetReached", message=message)

    def result_at_the_end(self) -> Result:
        """For a budget that was spent without the target being reached."""
        stop, achieved = self._spec.stop, self.judged_return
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
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.episodes, self.evaluations = state["episodes"], state["evaluations"]
        self.evaluated_at, self.last_evaluation = state["evaluated_at"], state["last_evaluation"]
        self.last_infos = {key: state.get("last_infos", {}).get(key) for key in self.last_infos}
        for name, window in self._windows().items():
            window.extend(map(float, state["windows"].get(name, ())))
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
        return json.dumps(own, sort_keys=True) if own else ""

    def _score(self) -> float | None:
        """The last evaluation's, of which more is better."""
        settings = self._spec.evaluation
        if settings is None or settings.metric is None:
            return self.last_evaluation
        if (mean := self.last_infos[settings.metric]) is None:
            if self.evaluations == 1:
                log.warning(
                    "evaluation.metric: no episode had %r, so no policy is the best",
                    settings.metric,
                )
            return None
        return -mean if settings.minimize else mean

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
