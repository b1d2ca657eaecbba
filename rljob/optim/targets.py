"""A target network, which follows the one that is trained."""

import copy
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from rljob.optim.flat import FlatParameters

N = TypeVar("N", bound=nn.Module)


class Target(Generic[N]):
    """A copy of a network, as `network`. `weights` is the `flat` of the original's `Optimizer`."""

    def __init__(self, trained: N, weights: FlatParameters) -> None:
        self.network = copy.deepcopy(trained).requires_grad_(False)
        own = FlatParameters({name: self.network.get_parameter(name) for name in weights.named})
        self._own, self._trained = own.vector, weights.vector
        pairs = zip(self.network.modules(), trained.modules(), strict=True)
        self._norms = [(a, b) for a, b in pairs if isinstance(a, _BatchNorm)]
        averaged = {id(each) for own, _ in self._norms for each in own.buffers()}
        buffers = zip(self.network.buffers(), trained.buffers(), strict=True)
        self._buffers = [pair for pair in buffers if id(pair[0]) not in averaged]

    @torch.no_grad()
    def follow(self, rate: Tensor | float) -> None:
        """Polyak averaging, or at a rate of 1 a copy. Statistics of the inputs are copied."""
        self._own.lerp_(self._trained, rate)
        for statistic, current in self._buffers:
            statistic.copy_(current)
        for own, trained in self._norms:
            if own.track_running_stats:
                _follow_statistics(own, trained, rate)

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint holds of it."""
        return self.network.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Takes what `state_dict` gave."""
        self.network.load_state_dict(state)


def _follow_statistics(own: Any, trained: Any, rate: Tensor | float) -> None:
    """They depend on the layers before them, and so lag as those do, once they have settled."""
    share = own.num_batches_tracked.copy_(trained.num_batches_tracked).reciprocal().clamp(max=1)
    own.running_mean.lerp_(trained.running_mean, share := share.clamp(min=rate))
    own.running_var.lerp_(trained.running_var, share)
