"""Returns and advantages. Everything is time-major: T rows of B lanes."""

from typing import NamedTuple

import torch
from torch import Tensor

__all__ = [
    "NStep",
    "VTrace",
    "discounted_sums",
    "generalized_advantages",
    "n_step_returns",
    "vtrace",
]


class VTrace(NamedTuple):
    targets: Tensor
    """[T, B], v in the paper."""
    advantages: Tensor
    """[T, B], r + γ v' − V, before any importance weight."""


def vtrace(
    values: Tensor,
    rewards: Tensor,
    discounts: Tensor,
    ratios: Tensor,
    valid: Tensor,
    *,
    rho_clip: float = 1.0,
    trace_clip: float = 1.0,
    trace_decay: float = 1.0,
) -> VTrace:
    """V-trace (Espeholt et al. 2018). `values` is [T+1, B], the rest [T, B], and `ratios` π/μ.

    A row that is not valid holds an episode's last observation. It keeps its own value as its
    target, which cuts the trace there and lets a time limit bootstrap from it.
    """
    assert values[1:].shape == rewards.shape == discounts.shape == ratios.shape == valid.shape
    ratios = torch.where(valid, ratios, 0)
    deltas = ratios.clamp(max=rho_clip) * (rewards + discounts * values[1:] - values[:-1])
    decays = discounts * trace_decay * ratios.clamp(max=trace_clip)
    targets = values[:-1] + discounted_sums(deltas, decays)
    next_targets = torch.cat([targets[1:], values[-1:]])
    return VTrace(targets, rewards + discounts * next_targets - values[:-1])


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


def discounted_sums(terms: Tensor, decays: Tensor) -> Tensor:
    """y[t] = terms[t] + decays[t] · y[t+1], in log T passes that each double the reach."""
    sums, decays, reach = terms.clone(), decays[:-1], 1
    while reach < len(sums):
        sums[:-reach].add_(decays * sums[reach:])
        decays, reach = decays[:-reach] * decays[reach:], 2 * reach
    return sums


class NStep(NamedTuple):
    """For each of the first T - n + 1 rows: target = rewards + discounts · value[rows]."""

    rewards: Tensor
    discounts: Tensor
    rows: Tensor


def n_step_returns(
    rewards: Tensor, terminated: Tensor, valid: Tensor, discount: float, n: int
) -> NStep:
    """All are [T, B]. A sum stops early at an episode's last observation, which is not valid."""
    assert rewards.shape == terminated.shape == valid.shape
    count = len(rewards) - n + 1
    going = torch.ones_like(valid[:count])
    total, weight = torch.zeros_like(rewards[:count]), torch.ones_like(rewards[:count])
    rows = torch.arange(count, device=rewards.device)[:, None]
    for ahead in range(n):
        step = slice(ahead, ahead + count)
        going = going & valid[step]
        total = total + going * weight * rewards[step]
        weight = torch.where(going, weight * discount * ~terminated[step], weight)
        rows = rows + going
    return NStep(total, weight, rows)
