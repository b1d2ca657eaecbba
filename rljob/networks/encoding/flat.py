"""A nested space of Boxes as one vector."""

import math

import optree
import torch
from gymnasium import Space
from torch import Tensor

from rljob import spaces
from rljob.spaces import Tree


class Flattener:
    def __init__(self, space: Space) -> None:
        parts, self._structure = optree.tree_flatten(spaces.as_tree(space))
        self._shapes = [part.shape for part in parts]
        self._widths = [math.prod(shape) for shape in self._shapes]
        self.size = sum(self._widths)

    def flatten(self, values: Tree) -> Tensor:
        """From leaves [..., *shape] to floats [..., size]."""
        each = zip(optree.tree_leaves(values), self._shapes, self._widths, strict=True)
        columns = [
            leaf.reshape(*leaf.shape[: leaf.ndim - len(shape)], width).float()
            for leaf, shape, width in each
        ]
        return columns[0] if len(columns) == 1 else torch.cat(columns, dim=-1)

    def nest(self, flat: Tensor) -> Tree:
        each = zip(flat.split(self._widths, dim=-1), self._shapes, strict=True)
        return self._structure.unflatten(
            [part.reshape((*flat.shape[:-1], *shape)) for part, shape in each]
        )
