"""Whether logged values lie in their spaces."""

from typing import Any

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, MultiBinary, Text

from rljob import spaces
from rljob.connectors import masks
from rljob.connectors.pipelines import ACTION_MASK
from rljob.spaces import Tree

# A log may round a value that lay on a bound, as with 3.1416.
_ROUNDING = 1e-4


class BadValue(ValueError):
    def __init__(self, row: int, element: int, problem: str) -> None:
        super().__init__(problem)
        self.row, self.element = row, element


def conform(part: Any, values: np.ndarray, bounded: bool = True) -> np.ndarray:
    """Values [N, ...] in the part's type and shape. Bounds of floats count only if `bounded`."""
    if isinstance(part, Text):
        lengths = np.array(list(map(len, values)))[:, None]
        _require(lengths <= part.max_length, lengths, f"characters long, unlike {part}")
        return values
    flat = values.reshape(len(values), -1)
    _require(np.isfinite(flat), flat, "which is not finite")
    low, high = bounds(part)
    if part.dtype.kind == "f":
        _require(abs(flat) <= np.finfo(part.dtype).max, flat, f"which does not fit {part.dtype}")
        low, high = low - _ROUNDING * (1 + abs(low)), high + _ROUNDING * (1 + abs(high))
    elif flat.dtype.kind == "f":
        _require(flat % 1 == 0, flat, f"which is not whole, as {part} needs")
    if (bounded or part.dtype.kind != "f") and not np.isinf([low, high]).all():
        _require((flat >= low) & (flat <= high), flat, f"outside {part}")
    return flat.astype(part.dtype).reshape(len(flat), *part.shape)


def bounds(part: Any) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each element."""
    if isinstance(part, Box):
        return part.low.ravel().astype(float), part.high.ravel().astype(float)
    if isinstance(part, MultiBinary):
        return np.zeros(1), np.ones(1)
    low = np.ravel(part.start)
    return low, low + spaces.choices(part) - 1


def check_masks(space: Space, observation: Tree, action: Tree) -> None:
    if not (isinstance(observation, dict) and ACTION_MASK in observation):
        return
    leaves = optree.tree_leaves(observation[ACTION_MASK])
    mask = np.concatenate([leaf.reshape(len(leaf), -1) for leaf in leaves], axis=1)
    if not mask.size or mask.shape[1] != spaces.mask_size(space):
        return
    mask, offset = masks.allowed(mask.astype(bool), masks.choice_sizes(space)), 0
    for part, leaf in zip(spaces.parts(space), optree.tree_leaves(action), strict=True):
        if sizes := spaces.choices(part):
            chosen = (leaf - part.start).reshape(len(leaf), -1)
            places = chosen.astype(np.int64) + offset + np.cumsum([0, *sizes[:-1]])
            allowed = np.take_along_axis(mask, places, axis=1)
            _require(allowed, leaf.reshape(len(leaf), -1), f"which {ACTION_MASK} forbids")
            offset += sum(sizes)


def _require(good: np.ndarray, values: np.ndarray, problem: str) -> None:
    if not good.all():
        row, element = np.argwhere(~good)[0].tolist()
        raise BadValue(row, element, f"{values[row, element]:g}, {problem}")
