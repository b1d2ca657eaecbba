"""A batch whose simulators cannot change the settings that rljob computes with."""

from collections.abc import Mapping

import numpy as np

from rljob._runtime.isolation import Isolation
from rljob.envs.batched.base import EnvBatch, Step
from rljob.spaces import Tree


class IsolatedBatch(EnvBatch):
    def __init__(self, inner: EnvBatch, isolation: Isolation) -> None:
        super().__init__(inner.name, inner.groups, inner.count)
        self._inner, self._isolation = inner, isolation
        self.normalizers, self.due = inner.normalizers, inner.due

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        steps = self._isolation.call(self._inner.reset, seed)
        self.ended = self._inner.ended
        return steps

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        steps = self._isolation.call(self._inner.step, actions)
        self.ended, self.dropped_rewards = self._inner.ended, self._inner.dropped_rewards
        return steps

    def set_attributes(self, values: Mapping[str, float]) -> None:
        if values:
            self._isolation.call(self._inner.set_attributes, values)

    def close(self) -> None:
        self._isolation.call(self._inner.close)
