"""Collecting from simulators at their own pace, for an algorithm that trains in no rounds."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rljob.data.unroll import Unroll, join
from rljob.envs.batched.base import EnvBatch
from rljob.rollout.collector import Collected, Collector, Surroundings
from rljob.rollout.recording.lanes import Lanes
from rljob.rollout.recording.turns import unfinished


class _Piece(NamedTuple):
    """One simulator's part of an unroll."""

    source: int
    weights_version: int
    unrolls: Mapping[str, Unroll]


class PacedCollector(Collector):
    """No simulator waits for another. An unroll has the lanes of those that finished theirs first.

    So a quick simulator may be in one unroll twice, and a slow one not at all.
    """

    def __init__(
        self,
        envs: EnvBatch,
        lanes: Mapping[str, Lanes],
        seed: np.random.SeedSequence,
        surroundings: Surroundings,
        weights_version: int,
    ) -> None:
        super().__init__(envs, lanes, seed, surroundings)
        self.weights_version = weights_version
        """Of the weights that act now."""
        self._sources, self._versions = np.arange(envs.count), np.full(envs.count, weights_version)
        self._pieces: deque[_Piece] = deque()

    def collect(self, steps: int) -> Collected:
        self._run_all(self._until_enough(steps))
        sources, versions, unrolls = zip(
            *(self._pieces.popleft() for _ in range(self.envs.count)), strict=True
        )
        return Collected(
            {name: join([each[name] for each in unrolls]) for name in unrolls[0]},
            {name: tracker.take() for name, tracker in self._trackers.items()},
            sources,
            sum(versions) // len(versions),
        )

    def _until_enough(self, steps: int) -> Iterator[None]:
        assert self.envs.due is not None
        self.envs.due.fill(True)
        while len(self._pieces) < self.envs.count:
            yield
            if not (lacking := unfinished(self.envs, self._turn_lanes, steps)).all():
                self._cut(np.flatnonzero(~lacking), steps)

    def _cut(self, simulators: np.ndarray, steps: int) -> None:
        pieces: list[dict[str, Unroll]] = [{} for _ in simulators]
        for name, own in zip(self._lanes, self._turn_lanes, strict=True):
            lanes, agents = self._lanes_in(name, simulators), len(self.envs.groups[name].agents)
            own.ends[lanes] = np.maximum(own.ends[lanes] - steps, 1)
            if own.builder:
                unroll = self._with_costs(name, own.builder.cut(lanes), lanes.tolist())
                for place, piece in enumerate(pieces):
                    piece[name] = unroll.select(slice(place * agents, (place + 1) * agents))
        sources, versions = self._sources[simulators].tolist(), self._versions[simulators].tolist()
        self._pieces += map(_Piece, sources, versions, pieces)
        self._versions[simulators] = self.weights_version

    def _abandon(self, simulators: np.ndarray) -> None:
        super()._abandon(simulators)
        # Their last unroll has been cut with that observation as one that has a successor.
        for name, own in zip(self._lanes, self._turn_lanes, strict=True):
            ends = own.ends[self._lanes_in(name, simulators)].reshape(len(simulators), -1)
            self._sources[simulators[(ends == 1).any(1)]] += self.envs.count
