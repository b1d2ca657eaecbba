"""What a command writes appears whole or not at all, and until then the old file stays."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rljob._runtime.signals import unwinding_on_signals
from rljob.errors import InputError
from rljob.storage.folders import PARTIAL


def write(path: Path, content: bytes) -> None:
    with replacing(path) as staged, writing(path):
        staged.write_bytes(content)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path of the same name, for a file or a folder that takes its place on success."""
    if path.is_char_device() or path.is_fifo():
        yield path
        return
    target = Path(os.path.realpath(path))
    with writing(path):
        scratch = tempfile.TemporaryDirectory(PARTIAL, ".", target.parent)
    with unwinding_on_signals(), scratch:
        yield (staged := Path(scratch.name, path.name))
        with writing(path):
            # A network disk may say only now that it is full.
            for file in filter(Path.is_file, (staged, *staged.rglob("*"))):
                with file.open("rb") as opened:
                    os.fsync(opened.fileno())
            staged.replace(target)


@contextlib.contextmanager
def folder_for(path: Path) -> Iterator[None]:
    """Makes the folders above the path, and on failure removes those that it made."""
    made = [each for each in path.absolute().parents if not os.path.lexists(each)]
    try:
        with writing(path):
            for each in reversed(made):
                each.mkdir(exist_ok=True)
        yield
    except BaseException:
        for each in made:
            with contextlib.suppress(OSError):
                each.rmdir()
        raise


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot write to {path}: {cause}") from None


def inert(text: str) -> str:
    """For a cell of a CSV file, which a spreadsheet must not run as a formula."""
    return f"'{text}" if text.startswith(tuple("=+-@\t\r")) else text
