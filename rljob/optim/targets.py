"""A target network, which follows the one that is trained."""

import copy
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from rljob.optim.flat import FlatParameters

N = TypeVar("N", bound=nn.Module)


class Target(Generic[N]):
    """`weights` are those that the trained network's optimiser holds."""

    def __init__(self, trained: N, weights: FlatParameters) -> None:
        self.network = copy.deepcopy(trained).requires_grad_(False)
        own = FlatParameters({name: self.network.get_parameter(name) for name in weights.named})
        self._own, self._trained = own.vector, weights.vector
        self._buffers = [*zip(self.network.buffers(), trained.buffers(), strict=True)]

    @torch.no_grad()
    def follow(self, rate: Tensor | float) -> None:
        """Polyak averaging, or at a rate of 1 a copy. Buffers hold statistics, which are copied."""
        self._own.lerp_(self._trained, rate)
        for statistic, current in self._buffers:
            statistic.copy_(current)

    def state_dict(self) -> dict[str, Any]:
        return self.network.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.network.load_state_dict(state)
