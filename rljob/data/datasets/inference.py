"""The spaces of a table, for a job that has no environment to declare them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from rljob import spaces
from rljob.errors import InputError
from rljob.spaces import Tree

_MOST_CHOICES = 1000


def unbounded(fields: Mapping[str, np.ndarray], dtype: Any) -> Space:
    """A vector for each field. Fields such as `observation.stock` are the parts of a Dict."""
    boxes = {
        field.partition(".")[2]: Box(-np.inf, np.inf, values.shape[1:], dtype)
        for field, values in fields.items()
    }
    return spaces.from_tree(boxes.get("", boxes))


class ActionRange:
    """The smallest space that holds the actions which it is shown."""

    def __init__(self, kind: str | None) -> None:
        self._kind = kind
        self._ranges: Tree = None
        """For each part, three rows: the least, minus the greatest, and 1 if all are whole."""

    def observe(self, actions: Tree) -> None:
        ranges = optree.tree_map(lambda a: np.stack([a, -a, a % 1 == 0]).min(axis=1), actions)
        before = ranges if self._ranges is None else self._ranges
        self._ranges = optree.tree_map(np.minimum, ranges, before)

    def space(self) -> Space:
        return spaces.canonical(spaces.from_tree(optree.tree_map(self._part, self._ranges)))

    def _part(self, ranges: np.ndarray) -> Space:
        low, high, whole = ranges[0], -ranges[1], ranges[2].all()
        if self._kind == "discrete" and not whole:
            raise InputError("dataset.actions is discrete, but not all actions are whole numbers")
        if self._kind == "continuous" or not whole:
            return Box(low.astype(np.float32), high.astype(np.float32))
        if (high - low).max() >= _MOST_CHOICES:
            raise InputError(
                f"the actions are whole numbers from {low.min():g} to {high.max():g}, which is "
                f"over {_MOST_CHOICES} choices: set dataset.actions to continuous, or give an "
                "environment"
            )
        counts, start = (high - low + 1).astype(np.int64), low.astype(np.int64)
        if len(counts) == 1:
            return Discrete(counts[0], start=start[0])
        return MultiDiscrete(counts, start=start)
