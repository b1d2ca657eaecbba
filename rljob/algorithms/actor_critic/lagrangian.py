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
    """The price of a cost, in deviations of the return for each deviation of the cost."""

    def __init__(self, constraint: Constraint) -> None:
        self._constraint = constraint
        self._episodes: list[float] = []
        self._integral = self._error = 0.0

    @property
    def value(self) -> float:
        proportional = _PROPORTIONAL_GAIN * self._constraint.rate * self._error
        return min(max(0.0, self._integral + proportional), _LARGEST)

    def observe(self, metrics: np.ndarray) -> None:
        """Takes the metric of each episode that has ended."""
        self._episodes += metrics[np.isfinite(metrics)].tolist()

    def end_round(self) -> None:
        """A round in which no episode ended is taken to be like the last."""
        constraint = self._constraint
        if episodes := self._episodes:
            scale = max(abs(constraint.limit), float(np.std(episodes)), 1e-12)
            self._error = min(max(-1.0, constraint.excess(float(np.mean(episodes))) / scale), 1.0)
        self._episodes = []
        step = constraint.rate * self._error * max(1.0, self._integral)
        self._integral = min(max(0.0, self._integral + step), _LARGEST)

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
