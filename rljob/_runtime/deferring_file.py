"""A file for HDF5, which crashes the process if a write fails under it."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


class DeferringFile(io.FileIO):
    """It seems to take every write, and raises the first error only when it is closed."""

    _error: BaseException | None = None

    def write(self, content: Any) -> int:
        rest = memoryview(content).cast("B")
        size = len(rest)
        while rest and not self._error:
            rest = rest[self._noting(super().write, rest) :]
        return size

    def truncate(self, size: int | None = None) -> int:
        return self._noting(super().truncate, size)

    def until_failure(self, items: Iterable[T]) -> Iterator[T]:
        """The items, up to the one whose writing has failed."""
        for item in items:
            yield item
            if self._error:
                return

    def close(self) -> None:
        super().close()
        error, self._error = self._error, None
        if error:
            raise error

    def _noting(self, change: Callable[[Any], int], argument: Any) -> int:
        try:
            return change(argument)
        # Ctrl-C too.
        except BaseException as error:
            self._error = self._error or error
            return 0
