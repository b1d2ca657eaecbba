"""Unrolls: what actors record and learners train on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import optree
from numpy.lib.stride_tricks import as_strided

from rljob.connectors import Inputs
from rljob.connectors.arrays import is_tensor, library
from rljob.spaces import Tree

# An actor with central inference records unrolls, and runs without torch.
if TYPE_CHECKING:
    import torch

COSTS = "costs"
"""Among the `extras` of a job with constraints: [T, B, constraints]."""


class Unroll(NamedTuple):
    """T steps of B lanes, as arrays or tensors. Time is every leaf's first axis, lanes its second.

    An episode's last observation has a row of its own, which is not `valid`: its action goes
    nowhere, and the row after it is `first`. One unroll's last row is the next one's first.
    """

    observation: Tree
    """[T+1, B, ...]. A part that stacks k frames holds each once, as [T+k, B, ...]."""
    action_mask: Any
    """[T+1, B, choices], or None."""
    first: Any
    """[T+1, B]"""
    valid: Any
    """[T+1, B]"""
    previous_action: Tree
    """[T+1, B, ...], as it was executed, in the model's units."""
    previous_reward: Any
    """[T+1, B]"""
    terminated: Any
    """[T, B]. The step ended its episode, and not by a time limit."""
    overridden: Any
    """[T, B]. The environment took another action than the one that was chosen."""
    extras: dict[str, Any]
    """[T, B, ...], from `Outputs.extras`."""
    state: Any
    """[1, B, ...], the recurrent state at the first row, or None."""

    @property
    def action(self) -> Tree:
        """[T, B, ...]"""
        return optree.tree_map(lambda leaf: leaf[1:], self.previous_action)

    @property
    def reward(self) -> Any:
        """[T, B]"""
        return self.previous_reward[1:]

    @property
    def lanes(self) -> int:
        """B, the number of lanes. A lane is one agent in one environment."""
        return int(self.first.shape[1])

    @property
    def steps(self) -> int:
        """The env steps in it, which is the number of valid rows among the first T."""
        valid = self.valid[:-1]
        return int(np.count_nonzero(valid) if isinstance(valid, np.ndarray) else valid.sum())

    @property
    def is_on_device(self) -> bool:
        """Its observations are tensors, as a simulator on a GPU gave them."""
        leaves = (
            [self.observation]
            if type(self.observation) is np.ndarray
            else optree.tree_leaves(self.observation)
        )
        return bool(leaves) and is_tensor(leaves[0])

    def on_host(self) -> Unroll:
        """With arrays as its observations."""
        if not self.is_on_device:
            return self
        arrays = optree.tree_map(lambda leaf: leaf.numpy(force=True), self.observation)
        return self._replace(observation=arrays)

    def select(self, lanes: slice | np.ndarray) -> Unroll:
        """The same steps of only some lanes."""

        def pick(leaf: np.ndarray) -> np.ndarray:
            return (
                leaf[:, lanes]
                if isinstance(lanes, slice) or is_tensor(leaf)
                else leaf.take(lanes, axis=1)
            )

        return Unroll(*optree.tree_map(pick, self))

    def to(self, device: torch.device) -> Unroll:
        """The unroll as tensors."""
        from rljob.data.transfers import upload

        return Unroll(*upload(self, device))

    def inputs(self, rows: torch.Tensor | None = None, lanes: torch.Tensor | None = None) -> Inputs:
        """What the network saw at all T+1 rows, or at each lane's `rows` [R, B]. Needs tensors.

        With `lanes`, which broadcasts to the shape of `rows`, it is those rows of those lanes.
        """
        import torch

        count = len(self.first)
        if lanes is None:
            lanes = torch.arange(self.lanes, device=self.first.device)

        def frames_at(leaf: torch.Tensor, flat: torch.Tensor) -> torch.Tensor:
            # Copies whole frames, where `leaf[rows, lanes]` would copy byte by byte.
            frames = leaf.flatten(0, 1).index_select(0, flat.flatten())
            return frames.view(*flat.shape, *leaf.shape[2:])

        def at_rows(leaf: torch.Tensor) -> torch.Tensor:
            if rows is None:
                return leaf
            return (
                frames_at(leaf, rows * self.lanes + lanes) if leaf.ndim > 3 else leaf[rows, lanes]
            )

        def stacked(leaf: torch.Tensor) -> torch.Tensor:
            if len(leaf) == count:
                return at_rows(leaf)
            indices = at_rows(frame_indices(self.first, len(leaf) - count + 1))
            return frames_at(leaf, indices * self.lanes + lanes[..., None])

        def since_the_start(leaf: torch.Tensor) -> torch.Tensor:
            return at_rows(leaf).masked_fill(first.view(*first.shape, *[1] * (leaf.ndim - 2)), 0)

        first = at_rows(self.first)
        return Inputs(
            observation=optree.tree_map(stacked, self.observation),
            reward=at_rows(self.previous_reward),
            first=first,
            valid=at_rows(self.valid),
            action_mask=optree.tree_map(at_rows, self.action_mask),
            previous_action=optree.tree_map(since_the_start, self.previous_action),
            state=optree.tree_map(lambda leaf: leaf[0], self.state),
        )


def join(unrolls: Sequence[Unroll]) -> Unroll:
    """Unrolls side by side, as one with all their lanes."""
    if len(unrolls) == 1:
        return unrolls[0]
    return Unroll(*optree.tree_map(_side_by_side, *unrolls))


def _side_by_side(*leaves: np.ndarray) -> np.ndarray:
    """A learner unpacks observations next to each other, and those need no copy."""
    if is_tensor(first := leaves[0]):
        return library(first).cat(leaves, 1)  # type: ignore[no-any-return]
    if first.base is None or any(leaf.base is not first.base for leaf in leaves):
        return np.concatenate(leaves, axis=1)
    lanes = 0
    for leaf in leaves:
        expected = first.ctypes.data + lanes * first.strides[1]
        if (leaf.ctypes.data, leaf.strides, len(leaf)) != (expected, first.strides, len(first)):
            return np.concatenate(leaves, axis=1)
        lanes += leaf.shape[1]
    return as_strided(first, (len(first), lanes, *first.shape[2:]))


def frame_indices(first: torch.Tensor, depth: int) -> torch.Tensor:
    """[T+1, B, depth]: which frames make up each row's stack.

    The first `depth` frames are row 0's stack, and each later frame is a row's newest. No stack
    reaches back past the start of its episode.
    """
    import torch

    rows = torch.arange(len(first), device=first.device)[:, None]
    oldest = torch.where(first & (rows > 0), rows + depth - 1, 0).cummax(dim=0).values
    recent = rows[..., None] + torch.arange(depth, device=first.device)
    return torch.maximum(recent, oldest[..., None])


def last_stack(frames: np.ndarray, first: np.ndarray, depth: int) -> np.ndarray:
    """[depth, B, ...]: the frames of the last row, with which the next unroll begins."""
    stack = frames[-depth:].copy()
    for row in range(max(1, len(first) - depth + 1), len(first)):
        place = depth - (len(first) - row)
        stack[:place, first[row]] = stack[place, first[row]]
    return stack
