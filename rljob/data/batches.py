"""Cutting actors' unrolls into batches of one size."""

from collections.abc import Iterator

import numpy as np
import torch

from rljob.data.unroll import Unroll, join
from rljob.spec.algorithms import Settings


class Batches:
    """Gives each lane of each unroll `epochs` times, in batches of `batchSize` steps."""

    def __init__(self, settings: Settings, epochs: int = 1) -> None:
        self._width = max(1, settings.batch_size // settings.unroll_length)
        self._epochs = epochs
        self._waiting: list[Unroll] = []
        self._round: Iterator[Unroll] = iter(())
        self._left = self._lanes = 0
        self.repeats: np.ndarray | None = None
        """Unless the last batch was new, its lanes' places among the new ones before it."""

    def add(self, unroll: Unroll) -> None:
        """Takes an unroll of arrays, and keeps it until all its lanes have been given."""
        # Lanes with no step at all, as absent agents leave, would only thin a batch out.
        if np.count_nonzero(unroll.valid[0]) < unroll.lanes:
            busy = np.flatnonzero(unroll.valid[:-1].any(axis=0))
            unroll = unroll if len(busy) == unroll.lanes else unroll.select(busy)
        self._waiting.append(unroll)
        self._lanes += unroll.lanes

    @property
    def ready(self) -> bool:
        """Whether `take` would give a batch."""
        return bool(self._left) or self._lanes >= self._width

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
        lanes = join(self._waiting)
        whole = lanes.lanes - lanes.lanes % self._width
        self._waiting = [lanes.select(slice(whole, None))] if whole < lanes.lanes else []
        self._lanes -= whole
        self._left = self._epochs * (whole // self._width)
        for epoch in range(self._epochs):
            order = torch.randperm(whole).numpy() if epoch and whole > self._width else None
            for start in range(0, whole, self._width):
                part = slice(start, start + self._width)
                self.repeats = (
                    (np.arange(whole) if order is None else order)[part] if epoch else None
                )
                own = part if order is None else order[part]
                yield lanes if lanes.lanes == self._width else lanes.select(own)
