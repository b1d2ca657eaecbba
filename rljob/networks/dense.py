"""Dense layers."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from rljob.networks import shapes

# With fewer, an operation's fixed cost outweighs what the forms below save.
_MANY_VALUES = 2**14
_FEW_INPUTS = 16


def linear(before: int, after: int, gain: float) -> nn.Linear:
    layer = (_NarrowLinear if before < min(_FEW_INPUTS, after) else nn.Linear)(before, after)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def dense_layers(sizes: Sequence[int], tanh: bool) -> nn.Sequential:
    layers = nn.Sequential()
    for before, after in pairwise(sizes):
        layers.extend([linear(before, after, 2**0.5), _InPlaceTanh() if tanh else nn.ReLU(True)])
    return layers


class _NarrowLinear(nn.Linear):
    """A CPU finds the weights' gradient six times as fast when their long axis is contiguous."""

    def forward(self, rows: Tensor) -> Tensor:
        weight = self.weight
        if torch.is_grad_enabled() and _is_large(rows, self.out_features):
            weight = weight.T.contiguous().T
        return nn.functional.linear(rows, weight, self.bias)


class _InPlaceTanh(nn.Tanh):
    """On AMD's processors, torch's sigmoid is over three times as fast as its tanh."""

    def forward(self, rows: Tensor) -> Tensor:
        # This form is exact only to the spacing of numbers near 1, which is wide in bfloat16.
        if rows.dtype == torch.float32 and _is_large(rows, rows.shape[-1]):
            return torch.add(rows.new_full((), -1), rows.mul_(2).sigmoid_(), alpha=2)
        return rows.tanh_()


def _is_large(rows: Tensor, width: int) -> bool:
    return shapes.may_vary(rows) and len(rows) * width >= _MANY_VALUES
