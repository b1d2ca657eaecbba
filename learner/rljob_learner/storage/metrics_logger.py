"""A run's rows of metrics, as `progress.csv` and as TensorBoard's events."""

import csv
import io
from collections.abc import Iterable, Mapping
from functools import partial

from rljob.storage import progress, runs
from rljob.storage.folders import Folder
from rljob_learner.storage.append_only_file import AppendOnlyFile
from rljob_learner.storage.tensorboard import EventFile


class MetricsLogger:
    def __init__(self, folder: Folder) -> None:
        self._table, self._events = AppendOnlyFile(folder, runs.PROGRESS), EventFile(folder)
        self._columns: list[str] = []
        """A callback may add one at any time."""

    def carry_on(self, source: Folder, seconds: float, env_steps: int) -> None:
        """Takes over the rows up to a checkpoint. Those after it tell of training that is lost."""
        lines, seconds = source.lines(runs.PROGRESS), round(seconds, 3)
        if (header := next(lines, b"")).endswith(b"\n"):
            kept = (n for n, line in enumerate(lines, 2) if not _is_after(line, seconds, env_steps))
            self._table.begin_with(source, max(kept, default=1))
            self._columns, self._table.header = progress.names_in(header), header
        self._events.forget_after(env_steps)

    def add(self, row: Mapping[str, float | None]) -> None:
        if added := [name for name in row if name not in self._columns]:
            self._columns += added
            self._table.rewrite(partial(_with_columns, columns=self._columns.copy()))
            self._table.header = _lines([self._columns])
        self._table.add(_lines([[_cell(name, row.get(name)) for name in self._columns]]))
        self._events.add(row)

    def add_video(self, env_steps: int, gif: bytes) -> None:
        self._events.add_video(env_steps, gif)

    def write(self) -> None:
        self._table.write()
        self._events.file.write()


def _with_columns(table: bytes, columns: list[str]) -> bytes:
    if table.startswith(header := _lines([columns])):
        return table
    rows = csv.DictReader(io.StringIO(table.decode(errors="replace"), newline=""))
    return header + _lines([row.get(name) for name in columns] for row in rows)


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _cell(name: str, value: float | None) -> object:
    if not isinstance(value, float):
        return value
    return f"{value:.3f}" if name == "seconds" else f"{value:.7g}"


def _is_after(line: bytes, seconds: float, env_steps: int) -> bool:
    """A row has the time at which its pass of the loop began, which may be the checkpoint's."""
    try:
        own_seconds, own_steps = map(float, line.split(b",", 2)[:2])
    except ValueError:
        return True
    return own_seconds > seconds or own_steps > env_steps or not line.endswith(b"\n")
