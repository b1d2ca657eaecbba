"""Lowering the learning rate while experience says nothing about the actions."""

from collections.abc import Mapping

import torch
from torch import Tensor

from rljob.algorithms.actor_critic.losses import Moments

_PATIENCE_STEPS = 10_000
# Of a variance that is computed from sums in double precision.
_ROUNDING = 1e-12


class ConstantRewardDecay:
    """While all steps have the same reward and all end alike, advantages are the critic's errors.

    Standardised, and through Adam, those move the policy as fast as a real signal would, until it
    has lost what it knew. The first reward or ending that differs restores the rate.
    """

    def __init__(self, device: torch.device) -> None:
        self._steps = torch.zeros((), device=device)

    def factor(self, outcomes: Moments, new_steps: float) -> Tensor:
        """`outcomes` are the moments of a batch's rewards and of its terminations."""
        constant = (outcomes.variances <= _ROUNDING * outcomes.means.square()).all()
        self._steps.add_(new_steps).mul_(constant)
        return (self._steps / _PATIENCE_STEPS).clamp(min=1).pow(-2)

    def state_dict(self) -> dict[str, Tensor]:
        return {"steps": self._steps}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._steps.fill_(float(state.get("steps", 0)))
