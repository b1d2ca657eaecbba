"""Rates over the last few seconds."""

import time
from collections import deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

_SPAN_SECONDS = 10


class Sample(NamedTuple):
    seconds: float
    env_steps: float
    updates: float
    idle_seconds: float


class Rates:
    def __init__(self, first: Sample) -> None:
        self._samples = deque([first])

    def add(self, sample: Sample) -> Sample:
        """Returns each total's rise per second."""
        self._samples.append(sample)
        while sample.seconds - self._samples[1].seconds >= _SPAN_SECONDS:
            self._samples.popleft()
        oldest = self._samples[0]
        span = max(sample.seconds - oldest.seconds, 1e-9)
        return Sample(*((new - old) / span for new, old in zip(sample, oldest, strict=True)))


class CreditClock:
    """Times how long actors have nothing to do, from the messages that pass on their streams."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._last = clock, clock()
        self._credit: dict[Hashable, int] = {}
        self._without = 0
        self._waited = self._connected = 0.0
        self._totals = deque([(0.0, 0.0)], maxlen=_SPAN_SECONDS + 1)

    def add(self, actor: Hashable, credit: int) -> None:
        self._advance()
        before = self._credit.get(actor)
        self._credit[actor] = (before or 0) + credit
        self._without += (self._credit[actor] == 0) - (before == 0)

    def remove(self, actor: Hashable) -> None:
        self._advance()
        self._without -= self._credit.pop(actor, None) == 0

    def tick(self) -> float:
        """Called once a second. Returns the share of recent time that actors held no credit."""
        self._advance()
        self._totals.append((self._waited, self._connected))
        waited, connected = self._totals[0]
        return (self._waited - waited) / max(self._connected - connected, 1e-9)

    def _advance(self) -> None:
        last, self._last = self._last, self._clock()
        self._waited += self._without * (self._last - last)
        self._connected += len(self._credit) * (self._last - last)
