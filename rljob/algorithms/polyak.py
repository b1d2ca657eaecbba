"""Polyak averaging, by which a target network follows the one that is trained."""

import torch
from torch import nn


class PolyakAverage:
    def __init__(self, target: nn.Module, online: nn.Module) -> None:
        # Listed once, since a walk through the modules costs as much as the step itself.
        self._weights = [*zip(target.parameters(), online.parameters(), strict=True)]
        self._buffers = [*zip(target.buffers(), online.buffers(), strict=True)]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Buffers hold statistics, which are copied."""
        for target, online in self._weights:
            target.lerp_(online, rate)
        for statistic, current in self._buffers:
            statistic.copy_(current)
