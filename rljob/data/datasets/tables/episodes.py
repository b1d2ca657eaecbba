"""Which of the sorted rows follows from the one before it, and which ends an episode."""

from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import optree
import pyarrow.compute as pc

from rljob.data.datasets.formats import cells
from rljob.data.datasets.step_file import Marks, Steps
from rljob.data.datasets.tables.decoding import Logged
from rljob.data.datasets.tables.sorting import Sorted
from rljob.errors import InputError
from rljob.spaces import Tree

# A logger may print the same float32 with more digits in one column than in another.
_ROUNDING = 1e-5


class Order(NamedTuple):
    """What holds for the whole table."""

    fields: Collection[str]
    whole: bool
    """Each row is a whole transition: it terminates, or has its next observation."""
    clock: bool
    """`step` is a time, which two steps may share, and not a count."""
    least_step: float
    stride: float | None
    """By how much `step` rises, if it is a count that nearly always rises by the same."""


class Episodes:
    """Takes chunks that overlap by a row, and last a chunk of the last row alone."""

    def __init__(self, order: Order, paths: Sequence[str]) -> None:
        self._order, self._paths = order, paths
        self.links = self.breaks = 0
        """Of the rows that nothing else ends: those that lead to the next row, and the others."""
        self._tie: str | None = None
        self._disordered = False

    def steps(self, chunk: Sorted, is_bandit: bool = False) -> Steps:
        count, order = len(chunk.episodes) - 1, self._order
        last, gap = np.ones(count or 1, bool), np.zeros(count or 1, bool)
        if count and not is_bandit:
            last, gap = self._ends(chunk)
        rows: Logged = optree.tree_map(itemgetter(slice(len(last))), chunk.rows)
        after = rows.observation if rows.next_observation is None else rows.next_observation
        outcome = (rows.reward, rows.terminated | is_bandit, last, after, rows.knows_next)
        late = (rows.step > order.least_step) & (not (order.clock or is_bandit))
        return Steps(rows.observation, rows.action, *outcome, Marks(rows.propensity, gap, late))

    def where(self, rows: Logged, index: int) -> str:
        return f"{self._paths[rows.file[index]]}, row {rows.row[index]}"

    def _ends(self, chunk: Sorted) -> tuple[np.ndarray, np.ndarray]:
        """Also gives those among them that a missing row has caused."""
        order, (episodes, rows) = self._order, chunk
        same = cells.flags(pc.equal(episodes[1:], episodes[:-1]))
        ended, rise = (rows.terminated | rows.truncated)[:-1], np.diff(rows.step)
        broken = rows.knows_next[:-1].copy()
        if broken.any():
            broken &= ~_leads_to(rows.next_observation, rows.observation)
        skips = rise > (order.stride or np.inf)
        broken |= skips & ~rows.knows_next[:-1]
        if "episode" in order.fields:
            if "step" in order.fields:
                self._check_ties(chunk, same, rise == 0)
            if "step" in order.fields or not order.whole:
                self._refuse(chunk, same & ended, _AFTER_THE_END)
        elif "step" in order.fields and not order.whole:
            ended = ended | ((rise < 0) & (rows.step[1:] == order.least_step))
            behind = rise < 0 if order.clock else rise <= 0
            self._refuse(chunk, same & ~ended & ~broken & behind, _OUT_OF_ORDER)
        goes_on = same & ~ended
        self.links += int((goes_on & ~broken).sum())
        self.breaks += int((goes_on & broken).sum())
        return ~goes_on | broken, goes_on & broken & (skips | ("episode" in order.fields))

    def _check_ties(self, chunk: Sorted, same: np.ndarray, equal: np.ndarray) -> None:
        """Steps at one time keep the order of their rows, if the rows are known to be in order."""
        rows, tied = chunk.rows, same & equal
        one_file = np.diff(rows.file) == 0
        if not self._order.clock:
            return self._refuse(chunk, tied, _TWICE)
        if (tied & ~one_file).any():
            values = (rows.observation, rows.action, rows.reward)
            self._refuse(chunk, tied & ~one_file & _leads_to(values, values), _TWICE)
        self._tie = self._tie or self._problem(chunk, tied, _TIED)
        self._disordered |= bool((same & one_file & (np.diff(rows.row) < 0)).any())
        if self._tie and self._disordered and not self._order.whole:
            raise InputError(self._tie)

    def _refuse(self, chunk: Sorted, wrong: np.ndarray, problem: str) -> None:
        if message := self._problem(chunk, wrong, problem):
            raise InputError(message)

    def _problem(self, chunk: Sorted, wrong: np.ndarray, problem: str) -> str | None:
        for index in np.flatnonzero(wrong)[:1].tolist():
            earlier, later = (self.where(chunk.rows, each) for each in (index, index + 1))
            return f"{later}: {problem.format(episode=chunk.episodes[index], earlier=earlier)}"
        return None


def _leads_to(following: Tree, observation: Tree) -> np.ndarray:
    """Whether each row of `following` but the last is the next row of `observation`."""

    def alike(one: Any, other: Any) -> Any:
        one, other = one[:-1], other[1:]
        equal = np.isclose(one, other, _ROUNDING, 0) if one.dtype.kind == "f" else one == other
        return equal.reshape(len(one), -1).all(axis=1)

    each = optree.tree_leaves(optree.tree_map(alike, following, observation))
    return np.logical_and.reduce(each)  # type: ignore[no-any-return]


_OUT_OF_ORDER = (
    "its step is not after that of {earlier}, which ends no episode: name the column that tells "
    "episodes apart as dataset.columns.episode, or sort the rows"
)
_TWICE = "the episode {episode!s:.40} has the same step at {earlier}"
_TIED = (
    "the episode {episode!s:.40} has the same time at {earlier}, and the rows are not in the order "
    "of time, so it is not known which came first: sort them, or name a finer dataset.columns.step"
)
_AFTER_THE_END = (
    "the episode {episode!s:.40} goes on, although it ended at {earlier}: give each episode an id "
    "of its own, and name the column that orders its rows as dataset.columns.step"
)
