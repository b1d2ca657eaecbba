"""Putting finished episodes in the order in which they began.

Short episodes end first, so with many environments the latest to end are a biased sample. The
episodes that began in one unroll are a cohort, and a cohort counts only once it and all before it
have ended. Whether an episode counts then does not depend on how it went.
"""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from rljob.rollout.episodes import Episodes

# Bounds the memory if an episode never ends. Its cohort is then left out.
_MOST_WAITING = 100_000


class Cohort(NamedTuple):
    episodes: int
    total_return: float


@dataclass
class _Waiting:
    stream: Hashable
    unroll: int
    episodes: int
    ended: int = 0
    total_return: float = 0


class CohortQueue:
    def __init__(self) -> None:
        self._queue: deque[_Waiting] = deque()
        self._unrolls: dict[Hashable, int] = {}
        self._by_stream: dict[Hashable, dict[int, _Waiting]] = {}

    def add(self, stream: Hashable, episodes: Episodes) -> list[Cohort]:
        """Takes what one unroll says, and gives the cohorts that count from now on."""
        unroll = self._unrolls[stream] = self._unrolls.get(stream, -1) + 1
        own = self._by_stream.setdefault(stream, {})
        if episodes.begun:
            own[unroll] = _Waiting(stream, unroll, episodes.begun)
            self._queue.append(own[unroll])
        for age, value in zip(episodes.ages, episodes.returns.tolist(), strict=True):
            if cohort := own.get(unroll - age):
                cohort.ended += 1
                cohort.total_return += value
        for age in episodes.lost:
            if cohort := own.get(unroll - age):
                cohort.episodes -= 1
        return self._release()

    def forget(self, stream: Hashable) -> None:
        """None of its waiting cohorts count, since those that have ended are the short ones."""
        self._unrolls.pop(stream, None)
        self._by_stream.pop(stream, None)

    def _release(self) -> list[Cohort]:
        released = []
        while self._queue:
            first = self._queue[0]
            if first.stream in self._by_stream:
                if first.ended >= first.episodes:
                    released += [Cohort(first.ended, first.total_return)] * bool(first.ended)
                elif len(self._queue) <= _MOST_WAITING:
                    break
                del self._by_stream[first.stream][first.unroll]
            self._queue.popleft()
        return released
