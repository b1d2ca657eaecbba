import math
from abc import abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, NamedTuple

import optree
from torch import Tensor

from rljob.algorithms.base import Update
from rljob.algorithms.soft.network import SoftNetwork
from rljob.algorithms.traced import TracedLearning
from rljob.data.batches import stacked
from rljob.data.unroll import Unroll
from rljob.errors import InputError
from rljob.optim.optimizer import Optimizer
from rljob.optim.targets import Target
from rljob.optim.warmup import critic_warmup
from rljob.replay import RateLimiter, Replay
from rljob.spaces import Tree
from rljob.spec import algorithms as spec


class Transitions(NamedTuple):
    """Tensors [N, ...], with observations in raw units and actions as one vector."""

    observation: Tree
    action: Tensor
    reward: Tensor
    next_observation: Tree
    terminated: Tensor
    first: Tensor
    """The step began its episode."""


class SoftLearning(TracedLearning):
    """A replay, a policy with its temperature, and critics with their targets."""

    metrics: ClassVar[tuple[str, ...]] = (
        "policy_loss",
        "value_loss",
        "entropy",
        "mean_q",
        "temperature",
        "gradient_norm",
        "replay_steps",
        "replay_bytes",
    )
    advice: ClassVar[Mapping[str, str]] = {
        "bounds": "raise targetEntropy or temperature, or lower learningRate",
        "evaluation": "lower targetEntropy or temperature",
    }
    network: SoftNetwork
    settings: spec.Soft
    replay: Replay

    def set_up(self) -> None:
        network, settings = self.network, self.settings
        for name, _ in network.named_parameters():
            if name.partition(".")[0] not in ("policy", "critics"):
                raise InputError(f"no optimiser would train {name}: put it in policy or critics")
        self.replay = Replay(settings.capacity, 1)
        self.replay.device = self.device
        self.rate_limiter = RateLimiter(self.replay, _ratio(settings), settings.learning_starts)
        self.warmup = warmup = critic_warmup(settings.critic_warmup_updates, self.device)
        self.policy_optimizer = Optimizer(
            dict(network.policy.named_parameters()),
            "adam",
            settings.max_gradient_norm,
            other_factors=[warmup.policy_factor] if warmup else [],
            **self.optimizer_options(),
        )
        self.critic_optimizer = Optimizer(
            dict(network.critics.named_parameters()), "adam", **self.optimizer_options()
        )
        self.target = Target(network.critics, self.critic_optimizer.flat)
        self._hold_temperature()

    @abstractmethod
    def train_on(self, batches: Unroll, count: int, budget_spent: float) -> dict[str, Any]:
        """Makes an update for each of `count` batches, and gives the latest metrics."""

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self.add_logged(unroll, actor)
        self.rate_limiter.count_added(unroll.steps)

    def add_logged(self, unroll: Unroll, stream: Hashable) -> None:
        self.replay.add(unroll._replace(state=None), stream)
        if not self.rate_limiter.refilling:
            for observation in self.replay.as_sampled(unroll.observation):
                self.network.standardizer.observe(observation, unroll.valid)

    def change_settings(self, settings: spec.Soft) -> None:
        super().change_settings(settings)
        self.rate_limiter.wanted_ratio = _ratio(settings)
        self._hold_temperature()

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        return {"temperature": float(self.temperature), "targetEntropy": self._target_entropy}

    def due(self) -> int:
        return self.rate_limiter.due(self.settings.batch_size)

    def changeable(self) -> dict[str, float]:
        numbers = super().changeable() | {"target_entropy": float(self._target_entropy)}
        del numbers["temperature" if self._learns_temperature else "target_entropy"]
        return numbers

    def update(self, budget_spent: float) -> Update | None:
        if not (count := min(self.due(), self.most_updates)):
            return None
        size = self.settings.batch_size
        batches = stacked(self.replay.sample(size, batches=count).unroll, count)
        metrics = self.train_on(batches, count, budget_spent)
        self.rate_limiter.count_updates(count, count * size)
        held = {"replay_steps": len(self.replay), "replay_bytes": self.replay.nbytes}
        return Update(count * size, metrics | held, count)

    @property
    def temperature(self) -> Tensor:
        """The weight of the entropy, without a gradient."""
        log_temperature: Tensor = self.network.policy.log_temperature
        return log_temperature.detach().exp()

    def temperature_loss(self, entropy: Tensor, settings: Any) -> Tensor | float:
        if not self._learns_temperature:
            return 0.0
        loss: Tensor = self.network.policy.log_temperature * (entropy - settings.target_entropy)
        return loss

    def after_policy_step(self, settings: Any) -> None:
        if not self._learns_temperature:
            # Adam's momentum would carry it on.
            self.network.policy.log_temperature.detach().copy_(settings.temperature.log())
        self.network.trained.fill_(True)

    def transitions(self, batch: Unroll) -> Transitions:
        observations = batch.inputs().observation
        return Transitions(
            optree.tree_map(lambda leaf: leaf[0], observations),
            self.network.actions.flatten(batch.action)[0],
            batch.reward[0],
            optree.tree_map(lambda leaf: leaf[1], observations),
            batch.terminated[0],
            batch.first[0],
        )

    @property
    def usual_entropy(self) -> float:
        return -self.network.actions.size

    @property
    def _target_entropy(self) -> float:
        wanted = self.settings.target_entropy
        return self.usual_entropy if wanted is None else wanted

    @property
    def _learns_temperature(self) -> bool:
        return self.settings.learn_temperature and "temperature" not in self.scheduled_settings

    def _hold_temperature(self) -> None:
        if not self._learns_temperature:
            self.network.policy.log_temperature.detach().fill_(math.log(self.settings.temperature))


def _ratio(settings: spec.Soft) -> float:
    return settings.updates_per_step * settings.batch_size
