"""What an algorithm carries from one of a stream's unrolls to the next."""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

# A stream ends when its actor does, and nothing says so.
_LONGEST_SILENCE = 20_000


class Carried(Generic[T]):
    """It forgets a stream that has been silent for many unrolls of the others."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[int, T]] = {}
        self._unrolls = 0

    def take(self, stream: Hashable) -> T | None:
        return self._kept.pop(stream, (0, None))[1]

    def keep(self, stream: Hashable, value: T) -> None:
        self._unrolls += 1
        self._kept[stream] = self._unrolls, value
        if self._kept[oldest := next(iter(self._kept))][0] < self._unrolls - _LONGEST_SILENCE:
            del self._kept[oldest]
