"""Reading a `progress.csv`, which may be growing, and too long to hold in memory."""

import contextlib
import csv
import math
import os
from array import array
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

PROGRESS = "progress.csv"

Row = dict[str, float]


class ProgressReader:
    """Follows the file. It gives only whole rows, without empty cells or damaged rows."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / PROGRESS
        self._followed: tuple[int, bytes] | None = None
        """The file's inode and header."""
        self._offset = 0
        self._columns: list[str] = []

    def new_rows(self, last: int | None = None) -> list[Row]:
        """Those that were added since the last call, or only the `last` so many of them."""
        return list(self._parsed(deque(self._new_lines(), last)))

    def each_new_row(self) -> Iterator[Row]:
        return self._parsed(self._new_lines())

    def _new_lines(self) -> Iterator[bytes]:
        try:
            file = self._path.open("rb")
        except FileNotFoundError:
            self._followed = None
            return
        with file:
            # A resume or a new column replaces the file, and a user may move or empty it.
            status, first = os.fstat(file.fileno()), file.readline()
            if (status.st_ino, first) != self._followed or status.st_size < self._offset:
                self._followed, self._offset = (status.st_ino, first), len(first)
                self._columns = names_in(first)
            file.seek(self._offset)
            for line in file if first.endswith(b"\n") else ():
                if line.endswith(b"\n"):
                    self._offset += len(line)
                    yield line

    def _parsed(self, lines: Iterable[bytes]) -> Iterator[Row]:
        for line in lines:
            with contextlib.suppress(ValueError):
                cells = zip(self._columns, _cells(line), strict=True)
                yield {name: float(cell) for name, cell in cells if cell}


def names_in(header: bytes) -> list[str]:
    return next(csv.reader([header.replace(b"\0", b"").decode(errors="replace")]), [])


def header(folder: Path) -> list[str]:
    with (folder / PROGRESS).open("rb") as file:
        return names_in(file.readline())


def columns(folder: Path, names: Collection[str]) -> dict[str, Sequence[float]]:
    """With NaN for an empty cell, and throughout for a column that the file lacks."""
    known, values = header(folder), array("d")
    places = {name: known.index(name) for name in names if name in known}
    with (folder / PROGRESS).open("rb") as file:
        for line in file:
            if line.endswith(b"\n") and len(cells := _cells(line)) == len(known):
                with contextlib.suppress(ValueError):
                    values.extend([float(cells[place] or math.nan) for place in places.values()])
    found = {name: values[start :: len(places)] for start, name in enumerate(places)}
    blank = array("d", [math.nan]) * (len(values) // max(1, len(places)))
    return {name: found.get(name, blank) for name in names}


def _cells(line: bytes) -> list[bytes]:
    """A power cut can leave a stretch of zeros where the last rows should be."""
    return line.replace(b"\0\0", b"").rstrip(b"\r\n").replace(b'"', b"").split(b",")
