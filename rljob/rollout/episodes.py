"""Counting returns, in the environment's own rewards."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rljob.envs.batched.base import Step
from rljob.errors import TrainingError


class Episodes(NamedTuple):
    """N finished episodes, each of one agent."""

    returns: np.ndarray
    lengths: np.ndarray
    infos: np.ndarray
    """[N, keys]: each episode's `infoMetrics`, or NaN where one was absent."""

    @classmethod
    def join(cls, each: Sequence["Episodes"], keys: int) -> "Episodes":
        none = cls(np.empty(0), np.empty(0), np.empty((0, keys)))
        return cls(*map(np.concatenate, zip(none, *each, strict=True)))


class Starts(NamedTuple):
    """When the episodes of one unroll began."""

    begun: int
    """How many began in it, whether or not they have ended."""
    ages: Sequence[int]
    """For each that ended in it, how many unrolls earlier it began."""


class _Total:
    """The sum or the mean of a key of `info`, over those steps of an episode that have it."""

    def __init__(self, key: str, mean: bool, lanes: int) -> None:
        self._key, self._mean = key, mean
        self._sums, self._counts = np.zeros((2, lanes))
        self._seen = False

    def add(self, lane: int, info: Mapping[str, Any]) -> None:
        if self._key in info:
            self._sums[lane] += _number(self._key, info[self._key])
            self._counts[lane] += 1
            self._seen = True

    def take(self, lanes: np.ndarray) -> np.ndarray:
        """A sum of no steps is zero, unless the key has never been seen and may be misspelt."""
        sums, counts = self._sums[lanes], self._counts[lanes]
        self._sums[lanes] = self._counts[lanes] = 0
        if self._mean:
            return np.asarray(sums / np.where(counts, counts, np.nan))
        return np.asarray(sums if self._seen else sums * np.nan)


class EpisodeTracker:
    def __init__(self, start: Step, info_keys: Sequence[str]) -> None:
        self._keys = info_keys
        self._totals = {
            column: _Total(match[2], match[1] == "mean", len(start.valid))
            for column, key in enumerate(info_keys)
            if (match := re.fullmatch(r"(sum|mean)\((.+)\)", key))
        }
        self._last = start
        self._returns, self._lengths = np.zeros((2, len(start.valid)))
        self._ages = np.zeros(len(start.valid), np.int64)
        self._finished: list[Episodes] = []
        self._finished_ages: list[int] = []

    def count(self, step: Step, lanes: np.ndarray | None = None) -> None:
        """Counts a step, in all lanes or in those of the mask `lanes`."""
        acted = self._last.valid if lanes is None else self._last.valid & lanes
        self._last = step
        self._returns += step.reward * acted
        self._lengths += acted
        for lane in np.flatnonzero(acted).tolist() if self._totals else ():
            info = step.info(lane)
            for total in self._totals.values():
                total.add(lane, info)
        self._finish(acted & ~step.valid)

    def cut_short(self) -> None:
        """Ends the episodes that are still going, with what they have earned."""
        self._finish(self._lengths > 0)

    def take(self) -> Episodes:
        finished, self._finished = self._finished, []
        return Episodes.join(finished, len(self._keys))

    def take_starts(self) -> Starts:
        """Call it once at the end of each unroll."""
        ages, self._finished_ages = self._finished_ages, []
        self._ages += self._lengths > 0
        return Starts(ages.count(0) + int(np.count_nonzero(self._ages == 1)), ages)

    def _finish(self, ended: np.ndarray) -> None:
        if not ended.any():
            return
        lanes = np.flatnonzero(ended)
        infos = np.empty((len(lanes), len(self._keys)))
        for row, lane in enumerate(lanes.tolist() if self._keys else ()):
            info = self._last.info(lane)
            infos[row] = [_number(key, info.get(key, math.nan)) for key in self._keys]
        for column, total in self._totals.items():
            # The first release took such a name as a key, and an environment may have that key.
            np.copyto(infos[:, column], total.take(lanes), where=np.isnan(infos[:, column]))
        self._finished.append(Episodes(self._returns[lanes], self._lengths[lanes], infos))
        self._finished_ages += self._ages[lanes].tolist()
        self._returns[lanes] = self._lengths[lanes] = self._ages[lanes] = 0


def _number(key: str, value: Any) -> float:
    try:
        return float(np.array(value, float).item())
    except (ValueError, TypeError):
        raise TrainingError(f"infoMetrics: info[{key!r}] is {value!r:.60}, not a number") from None
