"""Keeping a learner that has been replaced, and does not know it, out of the run's folder.

Each learner leaves a marker in `.fence/`. To write a file, it stages the content there, looks for
a successor's marker, and only then moves the content into place. A successor first leaves its
marker and then removes all that was staged. So either the earlier learner sees the marker or its
move finds nothing, however long it was held up between the two.
"""

import contextlib
import itertools
import posixpath
import re
import secrets
from collections.abc import Callable
from typing import Any, NamedTuple

FOLDER = ".fence"

_NAME = re.compile(r"(\d+)-(\d+)-(\d+)-([0-9a-f]+)(\.\d+)?")


class _Epoch(NamedTuple):
    generation: int
    """The operator raises it for each Job."""
    rank: int
    attempt: int
    """Orders the pods of one Job, which Kubernetes replaces while the operator is down."""
    token: str

    def follows(self, other: "_Epoch") -> bool:
        if self.generation != other.generation:
            return self.generation > other.generation
        return self.rank == other.rank and self > other


class Fence:
    """`files` is an fsspec file system. `on_replaced` is told before `check` raises."""

    def __init__(
        self, files: Any, run: str, generation: int, rank: int, on_replaced: Callable[[], None]
    ) -> None:
        self._files, self._folder, self._on_replaced = files, f"{run}/{FOLDER}", on_replaced
        self._epoch = _Epoch(generation, rank, 0, secrets.token_hex(4))
        self._numbers = itertools.count()

    def take_over(self) -> None:
        if not self._epoch.attempt:
            peers = [e.attempt for e in self._epochs().values() if e[:2] == self._epoch[:2]]
            self._epoch = self._epoch._replace(attempt=1 + max(peers, default=0))
        if "file" in self._files.protocol:
            self._files.makedirs(self._folder, exist_ok=True)
        self._files.pipe_file(self._marker, b"")
        for name, epoch in self._epochs().items():
            if self._epoch.follows(epoch):
                with contextlib.suppress(FileNotFoundError):
                    self._files.rm_file(f"{self._folder}/{name}")

    def staging_path(self) -> str:
        """A new one each time, so that a move which is delayed cannot take later content."""
        return f"{self._marker}.{next(self._numbers)}"

    def check(self) -> None:
        if any(each.follows(self._epoch) for each in self._epochs().values()):
            self._on_replaced()
            raise PermissionError("a later learner has taken the run over")

    @property
    def _marker(self) -> str:
        return f"{self._folder}/{'-'.join(map(str, self._epoch))}"

    def _epochs(self) -> dict[str, _Epoch]:
        try:
            names = map(posixpath.basename, self._files.ls(self._folder, detail=False))
        except FileNotFoundError:
            return {}
        found = filter(None, map(_NAME.fullmatch, names))
        return {m[0]: _Epoch(int(m[1]), int(m[2]), int(m[3]), m[4]) for m in found}
