"""One round's steps on the device, with their advantages, dealt out as minibatches."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import optree
import torch
from torch import Tensor

from rljob.algorithms.actor_critic.losses import moments_of
from rljob.connectors import Inputs
from rljob.data.transfers import upload
from rljob.data.unroll import Unroll
from rljob.optim.averaging import average_count
from rljob.spaces import Tree
from rljob.spec import algorithms as spec

_MOST_STEPS_AT_ONCE, _MOST_BYTES_AT_ONCE = 2**14, 2**25


class Estimates(NamedTuple):
    """From before a round's first update. The first three are [T, B]."""

    values: Tensor
    targets: Tensor
    advantages: Tensor
    states: Any
    """[sequences, B, ...], the recurrent state where each sequence begins."""
    cost_targets: Any = None
    """[T, B, constraints]"""


class Hand(NamedTuple):
    """What an update is told of its minibatch. It gathers the steps itself."""

    sequences: Tensor
    """[N], of which -1 is padding."""
    moments: Tensor
    """The counts of valid and of chosen steps, and the advantages' centre and scale."""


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
    rows: Tensor
    """Where the steps lie in the round, as do the `lanes` [N]."""
    lanes: Tensor
    cost_targets: Any
    """[L, N, constraints], or None."""


class RolloutBuffer:
    """`length` is the number of steps in a sequence, which a minibatch keeps together.

    Each round goes into the same tensors, as a traced update needs. `when_moved` is called if a
    larger round has to have new ones.
    """

    def __init__(
        self,
        length: int,
        settings: spec.PolicyGradient,
        device: torch.device,
        when_moved: Callable[[], None],
    ) -> None:
        self.length, self._width = length, settings.batch_size // length
        self._normalizes, self._device = settings.normalize_advantages, device
        self._when_moved, self._room = when_moved, 0
        self._estimates: Any = None
        self.left = 0
        """The minibatches of this round that are still to be dealt."""

    def fill(self, unrolls: Sequence[Unroll], epochs: int) -> Unroll:
        """Begins a round with those arrays, and returns them as tensors side by side."""
        lanes = sum(each.lanes for each in unrolls)
        if lanes > self._room:
            self._make_room(unrolls[0], max(lanes, self._room * 3 // 2))
        self._steps = len(unrolls[0].terminated)
        sizes = np.zeros((-(-self._steps // self.length), self._room), np.int64)
        start = 0
        for unroll in unrolls:
            own, start = slice(start, start + unroll.lanes), start + unroll.lanes
            optree.tree_map(Tensor.copy_, self._unroll.select(own), unroll.to(self._device))
            sizes[:, own] = np.add.reduceat(
                unroll.valid[:-1], np.arange(0, self._steps, self.length), dtype=np.int64
            )
        # The real steps in each sequence, which is known by its first row and its lane.
        self._sizes = np.append(sizes, 0)
        self._sequences = np.flatnonzero(sizes)
        self.minibatches = math.ceil(average_count(len(self._sequences)) / self._width)
        """In an epoch. Every learner has the same number, whatever its share of the steps."""
        self.left, self._shuffled = epochs * self.minibatches, np.empty((0, self._width), np.int64)
        return self._unroll.select(slice(lanes))

    def keep(self, estimates: Estimates) -> None:
        """Takes those of the lanes that `fill` gave."""
        if self._estimates is None:
            self._estimates = optree.tree_map(self._with_room, estimates)
        optree.tree_map(
            lambda to, leaf: to[:, : leaf.shape[1]].copy_(leaf), self._estimates, estimates
        )
        valid = self._unroll.valid[:-1]
        chosen = valid & ~self._unroll.overridden
        advantages = torch.where(chosen, self._estimates.advantages.double(), 0)
        terms = torch.stack([valid, chosen, advantages, advantages.square()], -1)
        terms = torch.nn.functional.pad(terms, (0, 0, 0, 0, 0, -self._steps % self.length))
        sums = terms.unflatten(0, (-1, self.length)).sum(1).flatten(0, 1)
        self._sums = torch.cat([sums.new_zeros(1, 4), sums])
        """Of padding, and then of each sequence."""

    def deal(self, count: int) -> tuple[Hand, np.ndarray]:
        """The next minibatches, as tensors [count, ...], and the real steps in each."""
        epochs = max(0, math.ceil((count - len(self._shuffled)) / self.minibatches))
        order = np.concatenate([self._shuffled, *(self._epoch() for _ in range(epochs))])
        dealt, self._shuffled = order[:count], order[count:]
        self.left -= count
        sequences = upload(dealt, self._device)
        sums = self._sums.index_select(0, sequences.flatten() + 1).view(count, -1, 4).sum(1).T
        valid = torch.nn.functional.pad(sums[:1], (0, 0, 0, 2))
        counts, means, variances = moments_of(torch.cat([valid, sums[1:]], 1))
        # A single advantage would be left with no sign.
        scaled = (counts[count:] > 1) & self._normalizes
        centres = means[count:] * scaled
        scales = torch.where(scaled, variances[count:].sqrt() + 1e-8, 1)
        moments = torch.stack([counts[:count], counts[count:], centres, scales], 1)
        return Hand(sequences, moments), self._sizes[dealt].sum(1)

    def gather(self, hand: Hand) -> Minibatch:
        unroll, estimates = self._unroll, self._estimates
        index = hand.sequences.clamp(min=0)
        part, lanes = index // self._room, index % self._room
        rows = part * self.length + torch.arange(self.length, device=self._device)[:, None]
        real, rows = (hand.sequences >= 0) & (rows < self._steps), rows.clamp(max=self._steps - 1)

        def pick(leaf: Tensor) -> Tensor:
            return leaf[rows, lanes]

        valid = real & pick(unroll.valid)
        valid_count, chosen_count, centre, scale = hand.moments
        state = optree.tree_map(lambda leaf: leaf[part, lanes], estimates.states)
        return Minibatch(
            unroll.inputs(rows, lanes)._replace(state=state),
            optree.tree_map(pick, unroll.action),
            pick(unroll.extras["log_prob"]),
            (pick(estimates.advantages) - centre) / scale,
            pick(estimates.targets),
            pick(estimates.values),
            valid / valid_count,
            (valid & ~pick(unroll.overridden)) / chosen_count,
            rows,
            lanes,
            optree.tree_map(pick, estimates.cost_targets),
        )

    def inputs_at(self, rows: Tensor, lanes: Tensor) -> Inputs:
        return self._unroll.inputs(rows, lanes)._replace(state=None)

    def in_parts(self, unroll: Unroll) -> Iterator[Unroll]:
        """As many of a round's lanes at a time as fit in one forward pass, and at least one."""
        width = max(1, self.steps_at_once // len(unroll.first))
        return (unroll.select(slice(at, at + width)) for at in range(0, unroll.lanes, width))

    @property
    def steps_at_once(self) -> int:
        """How many fit in one forward pass."""
        leaves = optree.tree_leaves(self._unroll.observation)
        size = sum(leaf[0, 0].nbytes * (len(leaf) - self._steps) for leaf in leaves)
        return max(1, min(_MOST_STEPS_AT_ONCE, _MOST_BYTES_AT_ONCE // int(size)))

    def _make_room(self, example: Unroll, lanes: int) -> None:
        self._room, self._estimates = lanes, None
        lane = example.select(slice(1)).to(self._device)
        self._unroll: Unroll = optree.tree_map(self._with_room, lane)
        self._when_moved()

    def _with_room(self, leaf: Tensor) -> Tensor:
        return leaf.new_zeros(len(leaf), self._room, *leaf.shape[2:])

    def _epoch(self) -> np.ndarray:
        """The sequences of each minibatch. Padding spreads evenly over them."""
        places = self.minibatches * self._width
        padded = np.full(max(places, len(self._sequences)), -1)
        padded[: len(self._sequences)] = self._sequences
        order: np.ndarray = padded[torch.randperm(len(padded)).numpy()[:places]]
        return order.reshape(-1, self._width)
