"""How well the policies play, and whether the target has been reached."""

import math
from collections import deque
from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rljob.rollout.episodes import Episodes
from rljob.spec.job import Spec
from rljob.spec.outcome import Result


class Means(NamedTuple):
    returns: dict[str, float | None]
    """By policy."""
    infos: dict[str, float | None]
    """By key."""
    length: float | None


class EpisodeStats:
    def __init__(self, spec: Spec, policies: list[str]) -> None:
        self._spec = spec
        self._judged = spec.stop.policy or policies[0]
        self._returns = {name: self._window() for name in policies}
        self._lengths = self._window()
        self._infos = {key: self._window() for key in spec.environment.info_metrics}
        self.episodes = self.evaluations = 0
        self.evaluated_at = 0
        """The env steps when the last evaluation ended."""
        self.last_evaluation: float | None = None
        self.best_evaluation: float | None = None

    def add(self, each: Mapping[str, Episodes]) -> None:
        if not any(len(episodes.returns) for episodes in each.values()):
            return
        for name, episodes in each.items():
            self._returns[name].extend(episodes.returns.tolist())
        judged = each[self._judged]
        self.episodes += len(judged.returns)
        self._lengths.extend(judged.lengths.tolist())
        for key, column in zip(self._spec.environment.info_metrics, judged.infos.T, strict=True):
            self._infos[key].extend(column[np.isfinite(column)].tolist())

    def add_evaluation(self, each: Mapping[str, Episodes], env_steps: int) -> bool:
        """Returns whether it is the best so far. Of equals, the later has trained longer."""
        self.evaluations, self.evaluated_at = self.evaluations + 1, env_steps
        self.last_evaluation = _mean(each[self._judged].returns.tolist())
        best = -math.inf if self.best_evaluation is None else self.best_evaluation
        if self.last_evaluation is None or self.last_evaluation < best:
            return False
        self.best_evaluation = self.last_evaluation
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
        if self._spec.evaluation:
            return self.best_evaluation
        return _mean(self._returns[self._judged])

    def result_on_target(self) -> Result | None:
        target = self._spec.stop.mean_return
        if target is None or self._lacks_episodes:
            return None
        if (achieved := self.judged_return) is None or achieved < target:
            return None
        message = f"the mean return is {achieved:g}, and the target {target:g}"
        return Result(phase="Succeeded", reason="TargetReached", message=message)

    def result_at_the_end(self) -> Result:
        """For a budget that was spent without the target being reached."""
        stop, achieved = self._spec.stop, self.judged_return
        if stop.mean_return is None:
            return Result(phase="Succeeded", reason="BudgetSpent", message="the budget is spent")
        if self._spec.evaluation and achieved is None:
            why = "before any evaluation did"
        elif self._lacks_episodes or achieved is None:
            why = f"after {len(self._lengths)} of the {stop.window} episodes in a window"
        else:
            why = f"at a mean return of {achieved:g}"
        message = f"the budget ended {why}, short of the target {stop.mean_return:g}"
        return Result(phase="Failed", reason="TargetNotReached", message=message)

    def best_notes(self) -> dict[str, str]:
        """To be saved with the best policy."""
        return {"evaluatedPolicy": self._judged, "evaluatedReturn": repr(self.best_evaluation)}

    def adopt_best(self, notes: Mapping[str, str]) -> bool:
        """Returns whether the notes are of an evaluation that counts for this run."""
        if notes.get("evaluatedPolicy") == self._judged:
            self.best_evaluation = float(notes["evaluatedReturn"])
        return self.best_evaluation is not None

    def state_dict(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "evaluations": self.evaluations,
            "evaluated_at": self.evaluated_at,
            "last_evaluation": self.last_evaluation,
            "windows": {name: np.array(window) for name, window in self._windows().items()},
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.episodes, self.evaluations = state["episodes"], state["evaluations"]
        self.evaluated_at, self.last_evaluation = state["evaluated_at"], state["last_evaluation"]
        for name, window in self._windows().items():
            window.extend(map(float, state["windows"].get(name, ())))

    def columns(self) -> dict[str, float | None]:
        row = {
            "mean_return": _mean(self._returns[self._judged]),
            "mean_length": _mean(self._lengths),
        }
        if self._spec.evaluation:
            row["evaluation_return"] = self.last_evaluation
        means = self.means()
        if self._spec.policies:
            row |= {f"mean_return/{name}": mean for name, mean in means.returns.items()}
        return row | {f"info/{key}": mean for key, mean in means.infos.items()}

    def means(self) -> Means:
        return Means(
            {name: _mean(window) for name, window in self._returns.items()},
            {key: _mean(window) for key, window in self._infos.items()},
            _mean(self._lengths),
        )

    @property
    def _lacks_episodes(self) -> bool:
        return (
            not self._spec.evaluation and len(self._returns[self._judged]) < self._spec.stop.window
        )

    def _windows(self) -> dict[str, deque[float]]:
        returns = {f"return/{name}": window for name, window in self._returns.items()}
        infos = {f"info/{key}": window for key, window in self._infos.items()}
        return {"length": self._lengths, **returns, **infos}

    def _window(self) -> deque[float]:
        return deque(maxlen=self._spec.stop.window)


def _mean(values: "deque[float] | list[float]") -> float | None:
    return fmean(values) if values else None
