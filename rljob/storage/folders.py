"""A folder on a disk or in a bucket, in which a file is always whole."""

import contextlib
import io
import math
import os
import posixpath
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import fsspec
from fsspec.utils import tokenize

from rljob._credentials import lifted, revealed
from rljob.errors import InputError, StorageError
from rljob.storage.fence import Fence

Location = str | os.PathLike[str]
PARTIAL = ".partial"
_LARGE_BYTES = 4 * 2**20


class Folder:
    """A path, or an fsspec URI."""

    def __init__(self, location: "Location | Folder") -> None:
        if isinstance(location, Folder):
            vars(self).update(vars(location))
            return
        self._location = lifted(str(location), ("uri",))
        text = revealed(self._location)
        self.local = None if "://" in text else Path(text).expanduser()
        self._files: Any
        self._fence: Fence | None = None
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
        inner._fence = self._fence
        if self.local is not None:
            # A simulator in this process may be in another working folder by now.
            inner.local, inner._root = self.local / name, str(self.local / name)
        return inner

    def fence(self, generation: int, rank: int, on_replaced: Callable[[], None]) -> None:
        """From now on it refuses changes once a later learner has taken over, as do its folders."""
        self._fence = Fence(self._files, self._root, generation, rank, on_replaced)

    def take_over(self) -> None:
        """Shuts every earlier learner out, if it has a fence."""
        if self._fence:
            with self._doing("write", ""):
                self._fence.take_over()

    def read(self, name: str, start: int = 0) -> bytes | None:
        """None if there is no such file, which is never said of one that cannot be reached."""
        with self._doing("read", name), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            # A bucket refuses a range that begins at or after the end of the file.
            if start and start >= self._files.size(f"{self._root}/{name}"):
                return b""
            return bytes(self._files.cat_file(f"{self._root}/{name}", start=start or None))
        return None

    def lines(self, name: str) -> Iterator[bytes]:
        """Of a file that may be too long to hold. It has none if there is no such file."""
        with (
            self._doing("read", name),
            contextlib.suppress(FileNotFoundError, NotADirectoryError),
            (self.local / name).open("rb")
            if self.local
            else io.BytesIO(self.read(name) or b"") as file,
        ):
            yield from file

    def write_pieces(self, name: str, pieces: Iterable[bytes]) -> None:
        """As `write`, for a folder on a disk."""
        assert self.local is not None
        with self._doing("write", name):
            _replace(self.local / name, pieces, self._fence)

    def stamp(self, name: str) -> str | None:
        """It changes when the file does. None if there is no such file."""
        with self._doing("read", name), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return str(self._files.ukey(f"{self._root}/{name}"))
        return None

    def names(self) -> list[str]:
        with self._doing("list", ""), contextlib.suppress(FileNotFoundError):
            return sorted(map(posixpath.basename, self._files.ls(self._root, detail=False)))
        return []

    def versions(self) -> dict[str, str]:
        """For each file, a text that changes when the file does, all from one listing."""
        with self._doing("list", ""), contextlib.suppress(FileNotFoundError):
            files = (e for e in self._files.ls(self._root, detail=True) if e["type"] == "file")
            return {posixpath.basename(each["name"]): tokenize(each) for each in files}
        return {}

    def free_bytes(self) -> float:
        """On its disk, even before the folder is made. A bucket has no limit."""
        if self.local is None:
            return math.inf
        with self._doing("read", ""):
            existing = next(path for path in (self.local, *self.local.parents) if path.exists())
            return shutil.disk_usage(existing).free

    def write(self, name: str, content: bytes) -> None:
        """Leaves either the old file or the new one, whenever the process or the machine dies."""
        with self._doing("write", name):
            if self.local is not None:
                _replace(self.local / name, [content], self._fence)
            elif self._fence is None:
                self._files.pipe_file(f"{self._root}/{name}", content)
            else:
                self._files.pipe_file(staged := self._fence.staging_path(), content)
                try:
                    self._fence.check()
                    self._files.cp_file(staged, f"{self._root}/{name}")
                except NotImplementedError:
                    # SFTP and its like can move a file, but not copy one.
                    self._files.mv(staged, f"{self._root}/{name}")
                finally:
                    with contextlib.suppress(FileNotFoundError):
                        self._files.rm_file(staged)

    @contextlib.contextmanager
    def appending(self, name: str) -> Iterator[BinaryIO]:
        """For a folder on a disk. The file that is opened is never a later learner's."""
        assert self.local is not None
        with self._doing("write", name):
            self._check()
            self.local.mkdir(parents=True, exist_ok=True)
            with (self.local / name).open("ab") as file:
                self._check()
                yield file

    def remove(self, name: str) -> None:
        with self._doing("remove", name), contextlib.suppress(FileNotFoundError):
            self._check()
            self._files.rm_file(f"{self._root}/{name}")

    def remove_all(self, name: str) -> None:
        """A file, or a folder with all that it holds."""
        with self._doing("remove", name), contextlib.suppress(FileNotFoundError):
            self._check()
            self._files.rm(f"{self._root}/{name}", recursive=True)

    def _check(self) -> None:
        if self._fence:
            self._fence.check()

    @contextlib.contextmanager
    def _doing(self, verb: str, name: str) -> Iterator[None]:
        try:
            yield
        # Each kind of bucket has errors of its own, with no common base.
        except Exception as error:
            cause = getattr(error, "strerror", None) or error
            where = posixpath.join(self._location, name)
            raise StorageError(f"cannot {verb} {where}: {cause}") from error


def _replace(path: Path, pieces: Iterable[bytes], fence: Fence | None) -> None:
    partial = Path(fence.staging_path()) if fence else path.with_name(f".{path.name}{PARTIAL}")
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
            # The next large file reuses these pages of the cache, which is faster than new ones.
            if file.tell() > _LARGE_BYTES and sys.platform == "linux":
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if fence:
            fence.check()
            path.parent.mkdir(parents=True, exist_ok=True)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    # Or a power cut could undo the rename, and keep the removal of the file before it.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
