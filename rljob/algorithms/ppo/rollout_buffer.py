"""One round's steps on the device, with their advantages, dealt out as minibatches."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import optree
import torch
from torch import Tensor

from rljob.algorithms.averaging import average_count
from rljob.algorithms.impala.losses import moments
from rljob.connectors import Inputs
from rljob.data.transfers import upload
from rljob.data.unroll import Unroll
from rljob.spaces import Tree
from rljob.spec import algorithms as spec

# Minibatches are gathered many at a time, since each operation has a fixed cost.
_MOST_STEPS_AT_ONCE, _MOST_BYTES_AT_ONCE = 2**14, 2**25


class Minibatch(NamedTuple):
    """N sequences of L steps, as tensors [L, N, ...]. Without a recurrent core, L is 1."""

    inputs: Inputs
    action: Tree
    log_prob: Tensor
    advantages: Tensor
    targets: Tensor
    values: Tensor
    """As they were before the round's first update."""
    value_weights: Tensor
    """These make a sum the mean over the real steps. Padding has none."""
    policy_weights: Tensor
    """The same, without the steps whose action the environment overrode."""


class Estimates(NamedTuple):
    """From before a round's first update. The first three are [T, B]."""

    values: Tensor
    targets: Tensor
    advantages: Tensor
    states: Any
    """[sequences, B, ...], the recurrent state where each sequence begins."""


class RolloutBuffer:
    """`length` is the number of steps in a sequence, which a minibatch keeps together."""

    def __init__(
        self,
        arrays: Unroll,
        estimate: Callable[[Unroll, int], Estimates],
        length: int,
        settings: spec.PolicyGradient,
        device: torch.device,
    ) -> None:
        """`estimate` takes the steps as tensors, and how many of them fit in one forward pass."""
        self._settings, self._device = settings, device
        self.unroll = unroll = arrays.to(device)
        self._steps = steps = len(arrays.terminated)
        self._length, self._width = length, settings.batch_size // length
        step_bytes = sum(
            leaf[0, 0].nbytes * (len(leaf) - steps)
            for leaf in optree.tree_leaves(arrays.observation)
        )
        self._at_once = max(1, min(_MOST_STEPS_AT_ONCE, _MOST_BYTES_AT_ONCE // step_bytes))

        self.valid = unroll.valid[:-1]
        with torch.no_grad():
            estimates = estimate(unroll, self._at_once)
        self.values, self.targets, self._advantages, self._states = estimates

        # The real steps in each sequence, which is known by its first row and its lane.
        starts = np.arange(0, steps, self._length)
        self._sizes = np.add.reduceat(arrays.valid[:-1], starts, dtype=np.int64).ravel()
        self._sequences = np.flatnonzero(self._sizes)
        self.minibatches = math.ceil(average_count(len(self._sequences), device) / self._width)
        """In an epoch. Every learner has the same number, whatever its share of the steps."""

    def epochs(self, count: int) -> Iterator[tuple[Minibatch, int]]:
        """Each minibatch of that many epochs, with the real steps in it."""
        together = max(1, self._at_once // self._settings.batch_size)
        orders = itertools.chain.from_iterable(self._shuffled() for _ in range(count))
        while len(chosen := np.array(list(itertools.islice(orders, together)))):
            sizes = np.where(chosen < 0, 0, self._sizes[chosen]).sum(1).tolist()
            leaves, structure = optree.tree_flatten(self._gather(upload(chosen, self._device)))
            each = zip(*(leaf.unbind() for leaf in leaves), strict=True)
            yield from zip(map(structure.unflatten, each), sizes, strict=True)

    def _shuffled(self) -> np.ndarray:
        """The sequences of each minibatch of an epoch. Padding, as -1, spreads evenly over them."""
        places = self.minibatches * self._width
        padded = np.full(max(places, len(self._sequences)), -1)
        padded[: len(self._sequences)] = self._sequences
        order: np.ndarray = padded[torch.randperm(len(padded)).numpy()[:places]]
        return order.reshape(-1, self._width)

    def _gather(self, sequences: Tensor) -> Any:
        """K minibatches as one, with the axes [K, L, N], from sequences [K, N]."""
        unroll, real = self.unroll, sequences[:, None] >= 0
        index = sequences.clamp(min=0)
        part, lanes = index // unroll.lanes, (index % unroll.lanes)[:, None]
        offsets = torch.arange(self._length, device=self._device)
        rows = part[:, None] * self._length + offsets[:, None]
        real, rows = real & (rows < self._steps), rows.clamp(max=self._steps - 1)

        def pick(leaf: Tensor) -> Tensor:
            return leaf[rows, lanes]

        valid, advantages = real & pick(self.valid), pick(self._advantages)
        masks = torch.cat([valid, valid & ~pick(unroll.overridden)])
        counts, means, variances = (
            each[:, None, None]
            for each in moments(advantages.repeat(2, 1, 1).flatten(1), masks.flatten(1))
        )
        if self._settings.normalize_advantages:
            own = slice(len(valid), None)
            # A single advantage would be left with no sign.
            centred = advantages - means[own] * (counts[own] > 1)
            scale = torch.where(counts[own] > 1, variances[own].sqrt() + 1e-8, 1)
            advantages = centred / scale
        state = optree.tree_map(lambda leaf: leaf[part, lanes[:, 0]], self._states)
        return Minibatch(
            unroll.inputs(rows, lanes)._replace(state=state),
            optree.tree_map(pick, unroll.action),
            pick(unroll.extras["log_prob"]),
            advantages,
            pick(self.targets),
            pick(self.values),
            *(masks / counts).chunk(2),
        )
