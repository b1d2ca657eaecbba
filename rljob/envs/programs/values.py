"""The values of a space in a program's lines, and in the bytes that may follow one."""

import io
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Tuple
from pydantic_core import to_json

from rljob import spaces

BINARY = "binary"
"""Stands in a line for an array that follows it."""


def written(value: Any) -> bytes:
    return to_json(value, fallback=lambda array: array.tolist())


def reader(space: Space, field: str) -> Callable[[Any], Any]:
    """From JSON to a value of the space. It raises ValueError with the part that does not fit."""
    stack = spaces.stacker(space, field)
    if space.shape:
        return lambda value: stack((value,))[0]
    return lambda value: spaces.unstack(space, stack((value,)))[0]


def most_bytes(space: Space) -> int:
    leaves = optree.tree_leaves(spaces.as_tree(space))
    return sum(_size(part) for part in leaves if isinstance(part, Box))


def with_arrays(space: Space, value: Any, data: bytes) -> Any:
    """The observation with `data` in the place of its binary parts."""
    filled = _filled(space, value, source := io.BytesIO(data), "observation")
    if source.tell() != len(data):
        raise ValueError(f"bytes is {len(data)}, but the binary parts take {source.tell()}")
    return filled


def _filled(space: Space, value: Any, source: io.BytesIO, path: str) -> Any:
    """In the order in which the space was declared. What does not fit is left to the `reader`."""
    if isinstance(space, Dict) and isinstance(value, dict):
        present = (key for key in space if key in value)
        return {key: _filled(space[key], value[key], source, f"{path}[{key!r}]") for key in present}
    if isinstance(space, Tuple) and isinstance(value, list) and len(value) == len(space):
        return [_filled(part, value[i], source, f"{path}[{i}]") for i, part in enumerate(space)]
    if not (isinstance(space, Box) and value == BINARY):
        return value
    if len(data := source.read(_size(space))) < _size(space):
        raise ValueError(f"{path} takes {_size(space)} bytes, and bytes leaves it {len(data)}")
    return np.frombuffer(data, np.dtype(space.dtype).newbyteorder("<")).reshape(space.shape)


def _size(box: Box) -> int:
    return math.prod(box.shape) * np.dtype(box.dtype).itemsize
