"""The losses. Everything is time-major."""

from typing import NamedTuple

import torch
from torch import Tensor

from rljob.optim.averaging import average

# Keeps π/μ finite where the policies have drifted far apart.
MAX_LOG_RATIO = 20.0


def policy_gradient(log_ratios: Tensor, advantages: Tensor, rho_clip: float) -> Tensor:
    """The loss of each step, whose gradient is −ρ · advantage · ∇log π."""
    return -log_ratios.detach().exp().clamp(max=rho_clip) * advantages * log_ratios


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


class Moments(NamedTuple):
    """Each is [K]."""

    counts: Tensor
    """The mean over the learners."""
    means: Tensor
    variances: Tensor


def moments(values: Tensor, masks: Tensor) -> Moments:
    """Of K series [K, N] where their masks hold, over all learners, with one all-reduce."""
    # In float64, the difference of the squares keeps the digits that float32 has.
    kept = values.double() * masks
    return moments_of(torch.stack([masks.sum(1), kept.sum(1), kept.square().sum(1)]))


def moments_of(own_sums: Tensor) -> Moments:
    """From this learner's counts, sums and sums of squares, as [3, K]."""
    sums = average(own_sums)
    counts = sums[0].clamp(min=1e-6)
    means, squares = sums[1:] / counts
    return Moments(*torch.stack([counts, means, (squares - means.square()).clamp(min=0)]).float())
