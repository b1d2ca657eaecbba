"""Unrolls on the wire. Reading raises ValueError for anything malformed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import optree
import torch

from rljob.data.unroll import Unroll, frame_indices
from rljob.data.unroll_spec import UnrollSpec
from rljob_proto import arrays
from rljob_proto.v1 import stream_pb2 as pb


class UnrollCodec:
    """One end of one policy's unrolls on one stream. Each observed frame crosses once."""

    def __init__(self, unroll_spec: UnrollSpec, peer_revision: int = 0) -> None:
        self._unroll_spec, self._by_row = unroll_spec, peer_revision >= 1
        self._examples, self._structure = optree.tree_flatten(unroll_spec.example)
        # Observations are an unroll's first leaves.
        self._depths: list[int] = optree.tree_leaves(unroll_spec.depths)
        self._shared_rows = [0] * len(self._examples)
        self._last_stacks: list[np.ndarray] = []

    def write(self, unroll: Any, message: pb.Unroll) -> None:
        for leaf, shared in zip(optree.tree_leaves(unroll), self._shared_rows, strict=True):
            arrays.write(leaf[shared:], message.arrays.add(), self._by_row)
        self._shared_rows[: len(self._depths)] = self._depths

    def read(self, message: pb.Unroll, observations: Sequence[np.ndarray] = ()) -> Unroll:
        """Unpacks the observations into those arrays, if they are given."""
        if len(message.arrays) != len(self._examples):
            raise ValueError(f"expected {len(self._examples)} arrays, not {len(message.arrays)}")
        count, sent = len(self._depths), message.arrays
        leaves = [*observations] or [np.empty(e.shape, e.dtype) for e in self._examples[:count]]
        for leaf, stack in zip(leaves, self._last_stacks, strict=False):
            leaf[: len(stack)] = stack
        for leaf, shared, array in zip(leaves, self._shared_rows, sent, strict=False):
            arrays.read_into(array, leaf[shared:])
        for array, example in zip(sent[count:], self._examples[count:], strict=True):
            leaves.append(arrays.view_like(array, example).copy())
        unroll: Unroll = self._structure.unflatten(leaves)
        self._unroll_spec.check(unroll)
        self._last_stacks = [
            _last_stack(leaf, unroll.first, depth)
            for leaf, depth in zip(leaves, self._depths, strict=False)
        ]
        self._shared_rows[: len(self._depths)] = self._depths
        return unroll


def _last_stack(frames: np.ndarray, first: np.ndarray, depth: int) -> np.ndarray:
    if depth == 1 or not np.count_nonzero(first[1 - depth :]):
        return frames[-depth:].copy()
    indices = frame_indices(torch.from_numpy(first), depth)[-1].numpy()
    stack: np.ndarray = frames[indices.T, np.arange(first.shape[1])]
    return stack
