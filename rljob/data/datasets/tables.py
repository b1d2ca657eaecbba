"""Tables with a row for each step, in any order, as episodes.

SQLite sorts the rows on disk, so their number does not change the memory that is needed.
"""

import contextlib
import itertools
import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import optree
from gymnasium.spaces import Text

from rljob import spaces
from rljob.data.datasets import cells, checks, table_files
from rljob.data.datasets.columns import ACTION, OBSERVATION, Columns
from rljob.data.datasets.inference import ActionRange, unbounded
from rljob.data.datasets.records import RecordLayout
from rljob.data.datasets.step_file import FLAG, NUMBER, Steps
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError
from rljob.spec.dataset import Dataset

_CHUNK_BYTES = 2**21


class Tables:
    """`add` each file, and then take `spaces` and `steps`."""

    def __init__(self, settings: Dataset, agent: AgentSpaces | None, rewarded: bool) -> None:
        self._settings, self._agent = settings, agent
        self._columns = Columns(settings.columns, agent, rewarded)
        self._range = None if agent else ActionRange(settings.actions)
        self._paths: list[str] = []
        self._fields: set[str] = set()
        self._layout: RecordLayout | None = None
        # With no name, the database is a temporary file that nothing else can open.
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE steps (episode, step, file, row, record)")

    def add(self, files: Any, path: str, between_batches: Callable[[], None]) -> None:
        self._paths.append(path)
        for batch in table_files.batches(files, path, self._columns.select):
            self._fields = self._fields or set(self._columns.found)
            for field in self._fields ^ self._columns.found.keys():
                raise InputError(f"of {self._paths[0]} and {path}, only one has {field}")
            records, file = self._records(batch), len(self._paths) - 1
            episodes = self._key(batch, "episode", cells.identifiers) or itertools.repeat(file)
            steps = self._key(batch, "step", lambda c: cells.positions(c, self._settings.decimal))
            blobs = records.view(f"V{records.itemsize}").tolist()
            keys = (episodes, steps or itertools.repeat(None), itertools.repeat(file))
            rows = zip(*keys, batch.rows.tolist(), blobs, strict=False)
            self._database.executemany("INSERT INTO steps VALUES (?, ?, ?, ?, ?)", rows)
            between_batches()

    def spaces(self) -> AgentSpaces:
        if self._layout is None or self._agent is None:
            raise InputError(f"{self._settings.uri} has no steps")
        return self._agent._replace(action=self._range.space()) if self._range else self._agent

    def steps(self) -> Iterator[Steps]:
        assert self._layout is not None
        by = "episode, step, file, row" if "episode" in self._fields else "file, row"
        cursor = self._database.execute(f"SELECT * FROM steps ORDER BY {by}")
        size, action_parts = self._layout.dtype.itemsize, spaces.as_tree(self.spaces().action)
        rows = cursor.fetchmany(1)
        while rows:
            # Whether a row ends its episode shows only at the row after it.
            rows += cursor.fetchmany(max(1, _CHUNK_BYTES // (size + 200)))
            count = max(1, len(rows) - 1)
            blobs = b"".join(map(itemgetter(4), rows[:count]))
            step = self._layout.unpack(np.frombuffer(blobs, self._layout.dtype))
            ended = step["terminated"] | step["truncated"]
            action = optree.tree_map(_reshaped, action_parts, step[ACTION])
            last = self._last(rows, ended)
            after = step[OBSERVATION] if step["next"] is None else step["next"]
            outcome = (step["reward"], step["terminated"], last, after, step["knows_next"])
            yield Steps(step[OBSERVATION], action, *outcome)
            rows = rows[count:]

    def close(self) -> None:
        self._database.close()

    def _last(self, rows: Sequence[Any], ended: np.ndarray) -> np.ndarray:
        if len(rows) == 1:
            return np.ones(1, bool)
        episodes, steps = (np.array([row[i] for row in rows], object) for i in (0, 1))
        goes_on = episodes[1:] == episodes[:-1]
        if "episode" not in self._fields:
            if "step" in self._fields:
                self._refuse(rows, goes_on & ~ended & (steps[1:] <= steps[:-1]), _OUT_OF_ORDER)
            return ended | ~goes_on  # type: ignore[no-any-return]
        if "step" in self._fields:
            self._refuse(rows, goes_on & (steps[1:] == steps[:-1]), _TWICE)
        self._refuse(rows, goes_on & ended, _AFTER_THE_END)
        return ~goes_on  # type: ignore[no-any-return]

    def _refuse(self, rows: Sequence[Any], wrong: np.ndarray, problem: str) -> None:
        for index in np.flatnonzero(wrong)[:1]:
            earlier, later = (f"{self._paths[r[2]]}, row {r[3]}" for r in rows[index : index + 2])
            raise InputError(f"{later}: {problem.format(episode=rows[index][0], earlier=earlier)}")

    def _records(self, batch: table_files.Batch) -> np.ndarray:
        columns = self._columns
        if self._agent is None:
            self._agent = AgentSpaces(
                unbounded({f: self._numbers(batch, f) for f in columns.observations}, np.float32),
                unbounded({f: self._numbers(batch, f) for f in columns.actions}, np.float64),
            )
        seen, acted = map(spaces.as_tree, self._agent)
        observation = self._tree(batch, columns.observations, seen)
        after, knows_next = self._next_observations(batch, seen, observation)
        parts = {OBSERVATION: seen, ACTION: acted, "knows_next": FLAG}
        step = {OBSERVATION: observation, ACTION: self._tree(batch, columns.actions, acted)}
        parts["next"] = None if after is None else seen
        step |= {"next": after, "knows_next": knows_next}
        for field, part in (("reward", NUMBER), ("terminated", FLAG), ("truncated", FLAG)):
            absent, parts[field] = np.zeros(len(batch.rows), part.dtype), part
            step[field] = self._part(batch, field, part) if field in columns.found else absent
        with self._blaming(batch, lambda _: ACTION):
            checks.check_masks(self._agent.action, step[OBSERVATION], step[ACTION])
        if self._range:
            self._range.observe(step[ACTION])
        self._layout = self._layout or RecordLayout(parts)
        return self._layout.pack(step)

    def _next_observations(
        self, batch: table_files.Batch, parts: Any, observation: Any
    ) -> tuple[Any, np.ndarray]:
        """And the rows that have one. In the others, the observation stands in."""
        fields = self._columns.next_observations
        names = [name for field in fields for name in self._columns.found.get(field, ())]
        if not names:
            return None, np.zeros(len(batch.rows), bool)
        known = np.any([~cells.blank(batch.columns[name]) for name in names], axis=0)
        after = optree.tree_map(np.copy, observation)
        if known.any():
            own = {name: batch.columns[name].filter(known) for name in names}
            given = self._tree(table_files.Batch(own, batch.rows[known]), fields, parts)
            optree.tree_map(lambda leaf, values: leaf.__setitem__(known, values), after, given)
        return after, known

    def _tree(self, batch: table_files.Batch, fields: Sequence[str], tree: Any) -> Any:
        parts, structure = optree.tree_flatten(tree)
        pairs = zip(fields, parts, strict=True)
        return structure.unflatten([self._part(batch, field, part) for field, part in pairs])

    def _part(self, batch: table_files.Batch, field: str, part: Any) -> np.ndarray:
        names = self._columns.found[field]
        if isinstance(part, Text):
            values = cells.texts(batch.columns[names[0]])
        elif (values := self._numbers(batch, field)).shape[1] != math.prod(part.shape):
            raise InputError(
                f"{self._paths[-1]}: {field} has {values.shape[1]} numbers in {len(names)} "
                f"column{'s' * (len(names) > 1)}, and {part} needs {math.prod(part.shape)}"
            )
        one_each = values.ndim > 1 and len(names) == values.shape[1]
        with self._blaming(batch, lambda element: names[element] if one_each else field):
            return checks.conform(part, values)

    def _numbers(self, batch: table_files.Batch, field: str) -> np.ndarray:
        each = []
        for name in self._columns.found[field]:
            with self._blaming(batch, lambda _, name=name: name):  # type: ignore[misc]
                each.append(cells.numbers(batch.columns[name], self._settings.decimal))
        return np.concatenate(each, axis=1)

    def _key(self, batch: table_files.Batch, field: str, read: Callable[[Any], Any]) -> list[Any]:
        for name in self._columns.found.get(field, ()):
            with self._blaming(batch, lambda _, name=name: name):  # type: ignore[misc]
                keys = read(batch.columns[name])
                if keys.dtype.kind == "f":
                    checks.conform(NUMBER, keys)
                return list(keys.tolist())
        return []

    @contextlib.contextmanager
    def _blaming(self, batch: table_files.Batch, name: Callable[[int], str]) -> Iterator[None]:
        try:
            yield
        except checks.BadValue as error:
            where = f"{self._paths[-1]}, row {batch.rows[error.row]}"
            raise InputError(f"{where}: {name(error.element)} is {error}") from None


def _reshaped(part: Any, leaf: np.ndarray) -> np.ndarray:
    return leaf.astype(part.dtype).reshape(len(leaf), *part.shape)


_OUT_OF_ORDER = (
    "its step is not after that of {earlier}, which ends no episode: name the column that tells "
    "episodes apart as dataset.columns.episode"
)
_TWICE = "the episode {episode!s:.40} has the same step at {earlier}"
_AFTER_THE_END = (
    "the episode {episode!s:.40} goes on, although it ended at {earlier}: give each episode an id "
    "of its own, and name the column that orders its rows as dataset.columns.step"
)
