"""Dense layers."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


def linear(before: int, after: int, gain: float) -> nn.Linear:
    layer = nn.Linear(before, after)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def dense_layers(sizes: Sequence[int], tanh: bool) -> nn.Sequential:
    layers = nn.Sequential()
    for before, after in pairwise(sizes):
        layers.extend([linear(before, after, 2**0.5), _InPlaceTanh() if tanh else nn.ReLU(True)])
    return layers


class _InPlaceTanh(nn.Tanh):
    def forward(self, rows: Tensor) -> Tensor:
        return rows.tanh_()
