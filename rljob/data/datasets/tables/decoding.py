"""Batches of columns as steps, whose values lie in their spaces."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import optree
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Text

from rljob import spaces
from rljob.data.datasets import checks
from rljob.data.datasets.formats import cells
from rljob.data.datasets.formats.batch import Batch
from rljob.data.datasets.inference import ActionRange
from rljob.data.datasets.step_file import FLAG, NUMBER
from rljob.data.datasets.tables import categories
from rljob.data.datasets.tables.columns import MASK, Columns
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError
from rljob.spaces import Entities, Tree
from rljob.spec.sections.dataset import Dataset

_INDEX = Box(0, 2**62, (), np.int64)


class Logged(NamedTuple):
    """What rows of a table say, before it is known which row follows which."""

    observation: Tree
    action: Tree
    reward: Any
    terminated: Any
    truncated: Any
    next_observation: Tree
    """None if the table has none. In a row that has none, the observation stands in."""
    knows_next: Any
    step: Any
    """0 if the table has none."""
    file: Any
    row: Any
    propensity: Any = None
    """None unless it is wanted, and the table has it."""


class Decoder:
    """Call `prepare`, and then `decode` for each batch. Only then are the `spaces` known."""

    def __init__(self, settings: Dataset, columns: Columns, agent: AgentSpaces | None) -> None:
        self._settings, self._columns, self._declared = settings, columns, agent
        self._range = ActionRange(settings.actions)
        self.reads_propensities = False
        self.categories = categories.Categories(settings.categories)
        self.parts = Logged(*[None] * len(Logged._fields))
        """The simple spaces of what `decode` returns."""

    def prepare(self, first: Batch, everything: Callable[[], Iterable[Batch]]) -> bool:
        """Returns whether it went through `everything`, as it must to find a column's names."""
        columns, found = self._columns, self._columns.found
        fields = [*columns.observations, *columns.actions]
        self.categories.check_columns([name for field in fields for name in found[field]])
        holders = self._unlisted(first, fields)
        if self._declared:
            seen, acted = map(spaces.as_tree, self._declared)
        else:
            self.categories.find(holders, everything() if holders else ())
            # Reading the other files has changed which columns were found last.
            columns.found = found
            seen = self._inferred(first, columns.observations)
            acted = self._inferred(first, columns.actions)
        after = seen if columns.next_observations[0] in found else None
        self.parts = Logged(seen, acted, NUMBER, FLAG, FLAG, after, FLAG, NUMBER, _INDEX, _INDEX)
        if self.reads_propensities and "propensity" in found:
            self.parts = self.parts._replace(propensity=NUMBER)
        return bool(holders)

    def decode(self, batch: Batch, files: np.ndarray) -> Logged:
        columns, parts, count = self._columns, self.parts, len(batch.rows)
        observation = self._tree(batch, columns.observations, parts.observation)
        action = self._tree(batch, columns.actions, parts.action)
        outcome = (
            self._part(batch, field, part)
            if field in columns.found
            else np.zeros(count, part.dtype)
            for field, part in (("reward", NUMBER), ("terminated", FLAG), ("truncated", FLAG))
        )
        step = np.zeros(count)
        for name in columns.found.get("step", ()):
            with batch.blaming(name):
                positions = cells.positions(batch.columns[name], self._settings.decimal)
                step = checks.conform(NUMBER, positions)
        if not self._declared:
            self._range.observe(action)
        following = self._next_observations(batch, observation)
        place = (step, files, batch.rows)
        propensity = None if parts.propensity is None else self._propensities(batch)
        return Logged._make([observation, action, *outcome, *following, *place, propensity])

    def spaces(self) -> AgentSpaces:
        if self._declared:
            return self._declared
        seen = spaces.canonical(spaces.from_tree(self.parts.observation))
        return AgentSpaces(seen, self._range.space(self.parts.action, seen))

    def _propensities(self, batch: Batch) -> np.ndarray:
        """With a continuous action it is a density, which may be above 1."""
        values = self._part(batch, "propensity", NUMBER)
        is_density = any(isinstance(part, Box) for part in optree.tree_leaves(self.parts.action))
        with batch.blaming(*self._columns.found["propensity"]):
            for row in np.flatnonzero((values <= 0) | (values > 1 + 1e-6) & (not is_density))[:1]:
                problem = "and the probability of an action that was taken is above 0, and up to 1"
                raise checks.BadValue(int(row), 0, f"{values[row]:g}, {problem}")
        return values

    def _unlisted(self, batch: Batch, fields: Sequence[str]) -> dict[str, list[str]]:
        """The columns of names that have no list, each with all columns that hold its names."""
        columns, holders = self._columns, {}
        declared = optree.tree_leaves(list(map(spaces.as_tree, self._declared or ())))
        for index, field in enumerate(fields):
            if declared and isinstance(declared[index], Text | Entities):
                continue
            for place, name in enumerate(columns.found[field]):
                if self.categories.of(name) or not categories.holds_names(batch.columns[name]):
                    continue
                if declared or (field in columns.actions and MASK in columns.found):
                    raise InputError(
                        f"{batch.path}: {name} holds names such as "
                        f"{batch.columns[name].drop_null()[0].as_py()!r:.40}: list them as "
                        f"dataset.categories.{name}, in the order of "
                        f"{declared[index] if declared else 'the mask'}"
                    )
                holders[name] = [name, *columns.found.get(f"next_{field}", [])[place : place + 1]]
        return holders

    def _inferred(self, batch: Batch, fields: Sequence[str]) -> Tree:
        """Fields such as `observation.stock` are the parts of a Dict."""
        parts: dict[str, Any] = {}
        for field in fields:
            is_action, key = field in self._columns.actions, field.partition(".")[2]
            sizes = [len(self.categories.of(name) or ()) for name in self._columns.found[field]]
            if all(sizes) and not (is_action and self._settings.actions == "continuous"):
                parts[key] = MultiDiscrete(sizes) if sizes[1:] else Discrete(sizes[0])
            elif any(sizes) and is_action:
                raise InputError(
                    f"{field} has names, and also numbers or dataset.actions set to continuous: "
                    f"give each kind a field of its own in dataset.columns, such as {field}.kind"
                )
            else:
                shape = self._numbers(batch, field, one_hot=True).shape[1:]
                parts[key] = Box(-np.inf, np.inf, shape, np.float64 if is_action else np.float32)
        return parts.get("", parts)

    def _next_observations(self, batch: Batch, observation: Tree) -> tuple[Tree, np.ndarray]:
        """And the rows that have one."""
        fields, known = self._columns.next_observations, np.zeros(len(batch.rows), bool)
        if self.parts.next_observation is None:
            return None, known
        for name in (name for field in fields for name in self._columns.found[field]):
            known |= ~cells.blank(batch.columns[name])
        if known.all():
            return self._tree(batch, fields, self.parts.observation), known
        after = optree.tree_map(np.copy, observation)
        if known.any():
            given = self._tree(batch.only(known), fields, self.parts.observation)
            optree.tree_map(lambda leaf, values: leaf.__setitem__(known, values), after, given)
        return after, known

    def _tree(self, batch: Batch, fields: Sequence[str], tree: Tree) -> Tree:
        parts, structure = optree.tree_flatten(tree)
        pairs = zip(fields, parts, strict=True)
        return structure.unflatten([self._part(batch, field, part) for field, part in pairs])

    def _part(self, batch: Batch, field: str, part: Any) -> np.ndarray:
        names = self._columns.found[field]
        if isinstance(part, Text):
            texts = np.asarray(batch.columns[names[0]].cast("utf8").fill_null(""))
            with batch.blaming(field):
                return checks.conform(part, texts)
        if isinstance(part, Entities):
            with batch.blaming(field):
                return checks.conform(part, _tables(part, [batch.columns[name] for name in names]))
        size, named = math.prod(part.shape), [bool(each) for each in self._lists(field)]
        values = self._numbers(batch, field, one_hot=False)
        if any(named) and values.shape[1] != size and isinstance(part, Box | MultiBinary):
            values = self._numbers(batch, field, one_hot=True)
        if values.shape[1] != size:
            raise InputError(
                f"{batch.path}, row {batch.rows[0]}: {field} has {values.shape[1]} numbers in "
                f"{len(names)} column{'s' * (len(names) > 1)}, and {part} needs {size}"
            )
        if any(named) and isinstance(part, Discrete | MultiDiscrete) and len(names) == size:
            values = values + np.ravel(part.start) * named
        with batch.blaming(*(names if len(names) == size else [field])):
            return checks.conform(part, values)

    def _numbers(self, batch: Batch, field: str, one_hot: bool) -> np.ndarray:
        each = []
        for name, listed in zip(self._columns.found[field], self._lists(field), strict=True):
            with batch.blaming(name):
                if listed:
                    places = categories.numbers(batch.columns[name], listed)[:, None]
                    each.append(places == np.arange(len(listed)) if one_hot else places)
                else:
                    each.append(cells.numbers(batch.columns[name], self._settings.decimal))
        return np.concatenate(each, axis=1) if each[1:] else each[0]

    def _lists(self, field: str) -> list[list[str] | None]:
        """For each column. A next observation has the names of the observation."""
        found = self._columns.found
        own = found[field.removeprefix("next_")]
        return list(map(self.categories.of, own if len(own) == len(found[field]) else found[field]))


def _tables(part: Entities, columns: Sequence[Any]) -> np.ndarray:
    """A cell is a list of entities, or a graph. Either may be written as JSON."""
    tables = spaces.zeros(part, len(columns[0]))
    for row, cell in enumerate(columns[0].to_pylist()):
        try:
            if columns[1:]:
                raise ValueError(f"it is in {len(columns)} columns, and must be in one")
            given = json.loads(cell) if isinstance(cell, str) else cell
            [tables[row]] = spaces.stack(part, [given], "it")
        except (ValueError, RecursionError) as error:
            raise checks.BadValue(row, 0, f"no value of {part}: {error}") from None
    return np.asarray(tables)
