"""Any discrete action space as one list of actions."""

import math

import numpy as np
import optree
import torch
from gymnasium import Space
from gymnasium.spaces import Box, MultiBinary
from torch import Tensor, nn

from rljob import spaces
from rljob.connectors import masks
from rljob.errors import InputError
from rljob.spaces import Tree

MAX_ACTIONS = 4096


class JointActions(nn.Module):
    """Numbers every combination of the space's choices."""

    def __init__(self, space: Space) -> None:
        super().__init__()
        self._parts, self._structure = optree.tree_flatten(spaces.as_tree(space))
        if any(isinstance(part, Box) for part in self._parts):
            is_hybrid = not all(isinstance(part, Box) for part in self._parts)
            raise InputError(
                "Q-learning needs discrete actions, but the action space has a Box: "
                f"use {'ppo or appo, which take both kinds' if is_hybrid else 'sac or appo'}"
            )
        self._choice_sizes = masks.choice_sizes(space)
        self._widths = [math.prod(part.shape) for part in self._parts]
        each = [
            spaces.choices(p) or [2] * w for p, w in zip(self._parts, self._widths, strict=True)
        ]
        sizes = [size for part in each for size in part]
        self.count = math.prod(sizes)
        if self.count > MAX_ACTIONS:
            raise InputError(
                f"Q-learning values each of the {self.count} combinations of {space}, "
                f"and its limit is {MAX_ACTIONS}: use impala or appo"
            )
        table = np.stack(np.unravel_index(np.arange(self.count), sizes), axis=1)
        binary = [isinstance(part, MultiBinary) for part in self._parts]
        self._dtypes = [torch.int8 if is_binary else torch.int64 for is_binary in binary]
        masked = np.repeat(np.logical_not(binary), self._widths)
        starts = np.cumsum([0, *np.array(sizes)[masked]])[:-1]
        strides = [math.prod(sizes[index + 1 :]) for index in range(len(sizes))]
        self.table = nn.Buffer(torch.tensor(table), persistent=False)
        self.strides = nn.Buffer(torch.tensor(strides), persistent=False)
        self.mask_columns = nn.Buffer(torch.tensor(table[:, masked] + starts), persistent=False)

    def action(self, index: Tensor) -> Tree:
        columns = self.table[index].split(self._widths, dim=-1)
        return self._structure.unflatten(
            each.reshape(*index.shape, *part.shape).to(dtype)
            for each, part, dtype in zip(columns, self._parts, self._dtypes, strict=True)
        )

    def index(self, action: Tree) -> Tensor:
        """Takes actions [T, B, ...]."""
        columns = [leaf.reshape(*leaf.shape[:2], -1).long() for leaf in optree.tree_leaves(action)]
        return (torch.cat(columns, dim=-1) * self.strides).sum(-1)

    def marginals(self, joint: Tensor) -> Tree:
        """From the combinations' probabilities [..., count], as `Distribution.probabilities`."""

        def of(part: Space, columns: Tensor) -> Tree:
            if isinstance(part, MultiBinary):
                return (joint @ columns.float()).unflatten(-1, part.shape)
            each = [joint @ nn.functional.one_hot(column).float() for column in columns.T]
            return each if part.shape else each[0]

        return self._structure.unflatten(map(of, self._parts, self.table.split(self._widths, -1)))

    def allowed(self, mask: Tensor) -> Tensor:
        """[..., count]"""
        allowed: Tensor = masks.allowed(mask, self._choice_sizes)[..., self.mask_columns]
        return allowed.all(-1)
