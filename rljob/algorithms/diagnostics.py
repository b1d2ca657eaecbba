"""Metrics that tell a healthy update from a sick one. `weights` make a sum over steps a mean."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class Deferred:
    """A metric that is computed only if it is read, as few updates' metrics are."""

    def __init__(self, function: Callable[..., Tensor], *arguments: Any) -> None:
        self._function, self._arguments = function, arguments

    @torch.no_grad()
    def __float__(self) -> float:
        return float(self._function(*self._arguments))


def approximate_kl(log_ratios: Tensor, weights: Tensor) -> Tensor:
    """KL(μ ‖ π) from log(π/μ) at μ's actions, by Schulman's estimator that is never negative."""
    return ((log_ratios.expm1() - log_ratios) * weights).sum()


def clip_fraction(log_ratios: Tensor, weights: Tensor, clip_ratio: float) -> Tensor:
    return ((log_ratios.expm1().abs() > clip_ratio) * weights).sum()


def explained_variance(values: Tensor, targets: Tensor, valid: Tensor) -> Tensor:
    """1 for a perfect critic, and 0 for one that does as well as a constant."""
    values, targets = values[valid].double(), targets[valid].double()
    unexplained = (targets - values).var(correction=0) / targets.var(correction=0)
    return (1 - unexplained).nan_to_num(nan=0, neginf=0)
