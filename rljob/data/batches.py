"""Cutting actors' unrolls into batches of one size."""

from collections.abc import Iterator

import numpy as np
import optree
import torch

from rljob.data.unroll import Unroll, join
from rljob.spec.algorithms import Settings


class WaitingLanes:
    """Holds unrolls of arrays until their lanes fill one or more batches."""

    def __init__(self, settings: Settings) -> None:
        self.width = max(1, settings.batch_size // settings.unroll_length)
        self._unrolls: list[Unroll] = []
        self._lanes = 0

    def add(self, unroll: Unroll) -> None:
        # Lanes with no step at all, as absent agents leave, would only thin a batch out.
        if np.count_nonzero(unroll.valid[0]) < unroll.lanes:
            busy = np.flatnonzero(unroll.valid[:-1].any(axis=0))
            unroll = unroll if len(busy) == unroll.lanes else unroll.select(busy)
        self._unrolls.append(unroll)
        self._lanes += unroll.lanes

    @property
    def batches(self) -> int:
        """How many whole ones there are."""
        return self._lanes // self.width

    def take(self, batches: int) -> Unroll:
        """The lanes of that many batches. The rest go on waiting."""
        lanes, taken = join(self._unrolls), batches * self.width
        self._lanes -= taken
        self._unrolls = [lanes.select(slice(taken, None))] if self._lanes else []
        return lanes.select(slice(taken)) if self._lanes else lanes


def stacked(lanes: Unroll, count: int) -> Unroll:
    """Batches that lie side by side, as views [count, T, B, ...]."""

    def split(leaf: np.ndarray) -> np.ndarray:
        return leaf.reshape(len(leaf), count, -1, *leaf.shape[2:]).swapaxes(0, 1)

    return Unroll(*optree.tree_map(split, lanes))


class Batches:
    """Gives each lane of each unroll `epochs` times, in batches of `batchSize` steps."""

    def __init__(self, settings: Settings, epochs: int = 1) -> None:
        self._waiting, self._epochs = WaitingLanes(settings), epochs
        self._round: Iterator[Unroll] = iter(())
        self._left = 0

    def add(self, unroll: Unroll) -> None:
        """Takes an unroll of arrays, and keeps it until all its lanes have been given."""
        self._waiting.add(unroll)

    @property
    def ready(self) -> bool:
        """Whether `take` would give a batch."""
        return bool(self._left) or self._waiting.batches > 0

    def take(self) -> Unroll | None:
        """The next batch, or None until more lanes have been added."""
        if not self.ready:
            return None
        if not self._left:
            self._round = self._deal()
        batch = next(self._round)
        self._left -= 1
        return batch

    def _deal(self) -> Iterator[Unroll]:
        lanes, width = self._waiting.take(self._waiting.batches), self._waiting.width
        self._left = self._epochs * (lanes.lanes // width)
        for epoch in range(self._epochs):
            order = torch.randperm(lanes.lanes).numpy() if epoch and lanes.lanes > width else None
            for start in range(0, lanes.lanes, width):
                part = slice(start, start + width)
                own = part if order is None else order[part]
                yield lanes if lanes.lanes == width else lanes.select(own)
