"""A file that only grows: appended to on a disk, and uploaded whole to a bucket."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

from rljob.storage.folders import Folder


class AppendOnlyFile:
    """`add` is for the update thread, and `write` for the writer's. It replaces any older file."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name = folder, name
        self.header = b""
        """Starts the file again if someone has moved or emptied it."""
        self._new: deque[bytes | Callable[[bytes], bytes]] = deque()
        self._unwritten = bytearray()
        self._start: Callable[[], Iterator[bytes]] | None = None
        self._begun = False
        self._torn_at: int | None = None

    def begin_with(self, source: Folder, lines: int) -> None:
        """Before anything is added. They are the first lines of that folder's file of this name."""
        self._start = lambda: islice(source.lines(self._name), lines)

    def add(self, content: bytes) -> None:
        self._new.append(content)

    def rewrite(self, change: Callable[[bytes], bytes]) -> None:
        """Has all that was added so far replaced by what `change` makes of it."""
        self._new.append(change)

    def write(self) -> None:
        if self._start and self._folder.local:
            self._folder.write_pieces(self._name, self._start())
            self._begun = True
        elif self._start:
            self._unwritten = bytearray().join(self._start())
        self._start = None
        while self._new:
            if isinstance(first := self._new[0], bytes):
                self._unwritten += first
            else:
                written = (self._begun and self._folder.read(self._name)) or b""
                self._unwritten = bytearray(first(written[: self._torn_at] + self._unwritten))
                self._begun, self._torn_at = False, None
            self._new.popleft()
        if not self._unwritten:
            return
        if self._folder.local and self._begun:
            self._append()
        else:
            self._folder.write(self._name, bytes(self._unwritten))
        if self._folder.local:
            self._begun = True
            self._unwritten.clear()

    def _append(self) -> None:
        with self._folder.appending(self._name) as file:
            size = file.tell()
            if self._torn_at is not None:
                size = file.truncate(min(self._torn_at, size))
            self._torn_at = size
            file.write(self._unwritten if size else self.header + self._unwritten)
        self._torn_at = None
