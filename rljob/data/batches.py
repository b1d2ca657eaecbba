"""Cutting actors' unrolls into batches of one size."""

from collections.abc import Iterator

import numpy as np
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
    def ready(self) -> bool:
        return self._lanes >= self.width

    def take(self) -> Unroll:
        """The lanes of as many whole batches as there are. The rest go on waiting."""
        lanes = join(self._unrolls)
        self._lanes %= self.width
        whole = lanes.lanes - self._lanes
        self._unrolls = [lanes.select(slice(whole, None))] if self._lanes else []
        return lanes.select(slice(whole)) if self._lanes else lanes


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
        return bool(self._left) or self._waiting.ready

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
        lanes, width = self._waiting.take(), self._waiting.width
        self._left = self._epochs * (lanes.lanes // width)
        for epoch in range(self._epochs):
            order = torch.randperm(lanes.lanes).numpy() if epoch and lanes.lanes > width else None
            for start in range(0, lanes.lanes, width):
                part = slice(start, start + width)
                own = part if order is None else order[part]
                yield lanes if lanes.lanes == width else lanes.select(own)
