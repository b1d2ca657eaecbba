"""A folder on a disk or in a bucket, in which a file is always whole."""

import contextlib
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fsspec

from rljob.errors import InputError, StorageError

Location = str | os.PathLike[str]
PARTIAL = ".partial"


class Folder:
    """A path, or an fsspec URI."""

    def __init__(self, location: "Location | Folder") -> None:
        if isinstance(location, Folder):
            vars(self).update(vars(location))
            return
        self._location = text = str(location)
        self.local = None if "://" in text else Path(text).expanduser()
        self._files: Any
        if self.local is not None:
            self.local = self.local.absolute()
            self._files, self._root = fsspec.filesystem("file"), str(self.local)
            return
        try:
            self._files, self._root = fsspec.url_to_fs(text, use_listings_cache=False)
        except (ValueError, ImportError) as error:
            hint = "install rljob's extra 's3'" if text.startswith("s3") else error
            raise InputError(f"cannot open {text}: {hint}") from None
        if "file" in self._files.protocol:
            self.local = Path(self._root)

    def __str__(self) -> str:
        return self._location

    def __truediv__(self, name: str) -> "Folder":
        inner = Folder(posixpath.join(self._location, name))
        if self.local is not None:
            # A simulator in this process may be in another working folder by now.
            inner.local, inner._root = self.local / name, str(self.local / name)
        return inner

    def read(self, name: str) -> bytes | None:
        """None if there is no such file, which is never said of one that cannot be reached."""
        with self._doing("read", name), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return bytes(self._files.cat_file(f"{self._root}/{name}"))
        return None

    def names(self) -> list[str]:
        with self._doing("list", ""), contextlib.suppress(FileNotFoundError):
            return sorted(map(posixpath.basename, self._files.ls(self._root, detail=False)))
        return []

    def write(self, name: str, content: bytes) -> None:
        """Leaves either the old file or the new one, whenever the process or the machine dies."""
        with self._doing("write", name):
            if self.local is None:
                self._files.pipe_file(f"{self._root}/{name}", content)
            else:
                _replace(self.local / name, content)

    def remove(self, name: str) -> None:
        with self._doing("remove", name), contextlib.suppress(FileNotFoundError):
            self._files.rm_file(f"{self._root}/{name}")

    @contextlib.contextmanager
    def _doing(self, verb: str, name: str) -> Iterator[None]:
        try:
            yield
        # Each kind of bucket has errors of its own, with no common base.
        except Exception as error:
            cause = getattr(error, "strerror", None) or error
            where = posixpath.join(self._location, name)
            raise StorageError(f"cannot {verb} {where}: {cause}") from error


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    # Or a power cut could undo the rename, and keep the removal of the file before it.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
