"""A space as a tree of simple parts, and what each part is."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

from rljob.errors import InputError
from rljob.spaces.entities import Entities

Tree = Any
"""Dicts and tuples, nested as a space is, with an array or a tensor for each simple space."""


class Tokens(Box):
    """Text after `EncodeObservations`: word numbers from 1 to `buckets`, padded with zeros."""

    def __init__(self, words: int, buckets: int) -> None:
        super().__init__(0, buckets, (words,), np.int32)
        self.buckets = buckets


def as_tree(space: Space) -> Tree:
    if isinstance(space, Dict):
        return {key: as_tree(part) for key, part in space.items()}
    if isinstance(space, Tuple):
        return tuple(as_tree(part) for part in space)
    return space


def from_tree(tree: Tree) -> Space:
    if isinstance(tree, dict):
        return Dict({key: from_tree(part) for key, part in tree.items()})
    if isinstance(tree, tuple | list):
        return Tuple(from_tree(part) for part in tree)
    space: Space = tree
    return space


def parts(space: Space) -> list[Any]:
    """The simple spaces within `space`, in the order of a value's leaves."""
    return list(optree.tree_leaves(as_tree(space)))


def named_parts(space: Space, root: str) -> dict[str, Any]:
    """The same, by their paths from `root` with dots."""
    paths, found, _ = optree.tree_flatten_with_path(as_tree(space))
    return {".".join([root, *map(str, p)]): part for p, part in zip(paths, found, strict=True)}


def entities_at(space: Space, key: str) -> tuple[int, Entities]:
    """The part that `model.pointer` names, and its place among the parts."""
    found = {}
    for place, (path, part) in enumerate(named_parts(space, "observation").items()):
        if isinstance(part, Entities):
            found[path.removeprefix("observation.")] = place, part
    if key not in found:
        there = f"they are {', '.join(found):.200}" if found else "the observation has none"
        raise InputError(f"model.pointer: {key} is no Sequence or Graph; {there}")
    return found[key]


def map_parts(function: Callable[[Any], Space], space: Space) -> Space:
    return from_tree(optree.tree_map(function, as_tree(space)))


def is_image(space: Space) -> bool:
    """Whether convolutions suit the space: bytes or floats with two long sides."""
    is_grid = isinstance(space, Box) and not isinstance(space, Entities)
    return is_grid and image_axes(space.shape or (), shortest=36) is not None


def is_pixels(space: Space) -> bool:
    """Whether an image's bounds are those of intensities, and not of a table in its shape."""
    if not (isinstance(space, Box) and is_image(space)):
        return False
    low, high = float(space.low.min()), float(space.high.max())
    alike = low == space.low.max() and high == space.high.min()
    return (
        space.dtype == np.uint8
        or (alike and (low, high) == (-1, 1))
        or (alike and low == 0 and 1 <= high <= 2**16)
    )


def is_table(space: Space, torso: str) -> bool:
    """Whether a Box in an image's shape needs each element standardised, as a vector does."""
    return is_image(space) and space.dtype != np.uint8 and (torso == "mlp" or not is_pixels(space))


def image_axes(shape: Sequence[int], shortest: int = 1) -> int | None:
    """The axis of an image's height, which its width follows. All other axes are channels."""
    channels_last = len(shape) >= 3 and shape[-1] < min(shape[-3], shape[-2])
    height = len(shape) - (3 if channels_last else 2)
    return height if height >= 0 and min(shape[height : height + 2]) >= shortest else None


def mask_size(action_space: Space) -> int:
    """The choices in all discrete parts of an action, which is the length of its mask."""
    return sum(sum(choices(part)) for part in parts(action_space))


def choices(space: Space) -> list[int]:
    """The size of each choice in a Discrete or MultiDiscrete space."""
    if isinstance(space, Discrete):
        return [int(space.n)]
    return space.nvec.ravel().tolist() if isinstance(space, MultiDiscrete) else []
