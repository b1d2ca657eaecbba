"""Dense networks with batch normalisation, whose weights are kept at unit length."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

_EPSILON, _RATE = 1e-3, 0.01


class _BatchNorm(nn.Module):
    """For [members, N, size]. Its caller says which statistics to use, and not a mode."""

    def __init__(self, members: int, size: int) -> None:
        super().__init__()
        ones = torch.ones(members, 1, size)
        self.scale, self.shift = nn.Parameter(ones.clone()), nn.Parameter(0 * ones)
        self.mean, self.variance = nn.Buffer(0 * ones), nn.Buffer(ones.clone())

    def forward(self, rows: Tensor, by_batch: bool) -> Tensor:
        mean: Tensor = self.mean
        variance: Tensor = self.variance
        if by_batch:
            mean = rows.mean(1, keepdim=True)
            variance = (rows - mean).square().mean(1, keepdim=True)
            if torch.is_grad_enabled():
                self.mean.lerp_(mean.detach(), _RATE)
                self.variance.lerp_(variance.detach(), _RATE)
        return (rows - mean) * (self.scale * (variance + _EPSILON).rsqrt()) + self.shift


class NormalizedEnsemble(nn.Module):
    """Networks of one shape. The input and each hidden layer are normalised."""

    reduced = False
    """The products of its hidden layers are in bfloat16."""

    def __init__(self, members: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.members = members
        self.norms = nn.ModuleList(_BatchNorm(members, size) for size in sizes[:-1])
        self.weights = nn.ParameterList(
            torch.stack([nn.init.orthogonal_(torch.empty(shape)) for _ in range(members)])
            for shape in pairwise(sizes)
        )
        self.bias = nn.Parameter(torch.zeros(members, 1, sizes[-1]))
        self.project()

    def forward(self, rows: Tensor, by_batch: bool = False, kept: slice = slice(None)) -> Tensor:
        """From [N, in] to [members, kept, out]. `by_batch` takes the statistics of all rows."""
        rows = self.norms[0](rows.expand(self.members, -1, -1), by_batch)
        *hidden, last = self.weights.parameters()
        for weight, norm in zip(hidden, self.norms[1:], strict=True):
            rows = norm(self._product(rows, weight), by_batch).relu()
        return self._product(rows[:, kept], last) + self.bias

    @torch.no_grad()
    def project(self) -> None:
        """Scales each unit's weights to length 1, which keeps their effective learning rate."""
        for weight in self.weights.parameters():
            weight.mul_(weight.square().sum(1, keepdim=True).rsqrt())

    def _product(self, rows: Tensor, weight: Tensor) -> Tensor:
        if self.reduced:
            return torch.bmm(rows.bfloat16(), weight.bfloat16()).float()
        return torch.bmm(rows, weight)
