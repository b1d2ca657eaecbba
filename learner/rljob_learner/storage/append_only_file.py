"""A file that only grows: appended to on a disk, and uploaded whole to a bucket."""

from collections import deque
from pathlib import Path

from rljob.errors import StorageError
from rljob.storage.folders import Folder


class AppendOnlyFile:
    """`add` is for the update thread, and `write` for the writer's. It replaces any older file."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name = folder, name
        self._new: deque[bytes] = deque()
        self._unwritten = bytearray()
        self._written, self._torn = 0, False

    def add(self, content: bytes) -> None:
        self._new.append(content)

    def write(self) -> None:
        while self._new:
            self._unwritten += self._new.popleft()
        if not self._unwritten:
            return
        if self._folder.local and self._written:
            self._append(self._folder.local / self._name)
        else:
            self._folder.write(self._name, bytes(self._unwritten))
        if self._folder.local:
            self._written += len(self._unwritten)
            self._unwritten.clear()

    def _append(self, path: Path) -> None:
        try:
            with path.open("ab") as file:
                if self._torn:
                    file.truncate(min(self._written, file.tell()))
                self._torn = True
                file.write(self._unwritten)
            self._torn = False
        except OSError as error:
            raise StorageError(f"cannot write {path}: {error.strerror}") from error
