"""Advantages and the losses. Everything is time-major."""

import torch
from torch import Tensor

from rljob.algorithms.impala.losses import discounted_sums


def generalized_advantages(
    values: Tensor, rewards: Tensor, discounts: Tensor, valid: Tensor, trace_decay: float
) -> Tensor:
    """GAE (Schulman et al. 2016). `values` is [T+1, B], and the rest and the result are [T, B].

    A row that is not valid holds an episode's last observation. It cuts the sum, and a time limit
    bootstraps from it.
    """
    assert values[1:].shape == rewards.shape == discounts.shape == valid.shape
    deltas = torch.where(valid, rewards + discounts * values[1:] - values[:-1], 0)
    return discounted_sums(deltas, trace_decay * discounts * valid)


def clipped_surrogate(log_ratios: Tensor, advantages: Tensor, clip_ratio: float) -> Tensor:
    """The loss of each step. In APPO, π/μ takes the place of V-trace's ρ on the advantage."""
    assert log_ratios.shape == advantages.shape
    ratios = log_ratios.exp()
    clipped = ratios.clamp(1 - clip_ratio, 1 + clip_ratio)
    return -torch.minimum(ratios * advantages, clipped * advantages)


def squared_errors(values: Tensor, targets: Tensor, before: Tensor, clip: Tensor | None) -> Tensor:
    """With `clip`, a value gains nothing from moving further than that from what it was before."""
    assert values.shape == targets.shape == before.shape
    errors = (values - targets).square()
    if clip is None:
        return errors
    return torch.maximum(errors, (values.clamp(before - clip, before + clip) - targets).square())
