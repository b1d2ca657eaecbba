"""Keeping a constraint, by a critic of its cost and a Lagrange multiplier."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rljob.algorithms.actor_critic.network import side_backbone
from rljob.connectors import Inputs
from rljob.networks import NetworkSpec
from rljob.networks.values import ValueHead
from rljob.optim import Optimizer
from rljob.spec.sections.constraints import Constraint

# A multiplier that only integrates swings about its value for ever (Stooke et al. 2020).
_PROPORTIONAL_GAIN = 10
_LARGEST = 100.0
# A policy that aimed at the limit itself would break it half of the time.
_MARGIN = 0.02


class CostCritic(nn.Module):
    """Its parts have the names of the reward's critic, and so get its learning rate."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        # Several learners must each start from the same weights.
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            self.value_backbone = side_backbone(spec).eval()
        self.value = ValueHead(self.value_backbone.size, spec.model.activation == "relu")

    def forward(self, inputs: Inputs) -> Tensor:
        values: Tensor = self.value(self.value_backbone(inputs)[0])
        return values


class Multiplier:
    """The price of a cost, in the reward's units."""

    def __init__(self, constraint: Constraint) -> None:
        self._constraint = constraint
        self._episodes: list[float] = []
        self._integral = self._error = 0.0

    def observe(self, metrics: np.ndarray) -> None:
        """Takes the metric of each episode that has ended."""
        self._episodes += metrics[np.isfinite(metrics)].tolist()

    def next_price(self, usual: float) -> float:
        """Ends a round. At the `usual` price, the costs vary as much as the rewards do.

        A round in which no episode ended is taken to be like the last.
        """
        constraint, size = self._constraint, abs(self._constraint.limit)
        if episodes := self._episodes:
            excess = constraint.excess(float(np.mean(episodes))) + _MARGIN * size
            error = excess / max(size, float(np.std(episodes)), 1e-30)
            self._error = min(max(-1.0, error), 1.0)
        self._episodes = []
        step, most = constraint.rate * self._error * max(usual, self._integral), _LARGEST * usual
        self._integral = min(max(0.0, self._integral + step), most)
        return min(max(0.0, self._integral + _PROPORTIONAL_GAIN * step), most)

    def state_dict(self) -> dict[str, float]:
        return {"integral": self._integral, "error": self._error}

    def load_state_dict(self, state: Mapping[str, float]) -> None:
        self._integral, self._error = float(state["integral"]), float(state["error"])


class Lagrangian:
    """All that the learner holds for one constraint."""

    def __init__(
        self,
        constraint: Constraint,
        critic: CostCritic,
        optimizer_of: Callable[..., Optimizer],
    ) -> None:
        self.name, self.metric = constraint.name, constraint.metric
        self.critic, self.multiplier = critic, Multiplier(constraint)
        self.optimizer = optimizer_of(critic.named_parameters())

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        return {"critic": self.critic, "multiplier": self.multiplier, "optimizer": self.optimizer}
