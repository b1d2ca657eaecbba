import copy
import math
from abc import abstractmethod
from collections.abc import Hashable, Mapping
from typing import ClassVar, NamedTuple

import optree
import torch
from torch import Tensor

from rljob.algorithms.base import Learning, Update
from rljob.algorithms.graphs import Graphed
from rljob.algorithms.optimizer import Optimizer, backward
from rljob.algorithms.polyak import PolyakAverage
from rljob.algorithms.sac.network import SoftActorCritic
from rljob.algorithms.warmup import critic_warmup
from rljob.data.unroll import Unroll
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


class Losses(NamedTuple):
    policy: Tensor
    critics: Tensor
    entropy: Tensor
    mean_q: Tensor


class SoftLearning(Learning):
    """What SAC and DDPPO share: all but the losses."""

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
    stored_names: ClassVar[Mapping[str, str]] = {
        "policy_optimizer": "policy_descent",
        "critic_optimizer": "critic_descent",
        "rate_limiter": "pace",
    }
    network: SoftActorCritic
    settings: spec.Soft
    replay: Replay

    def __init__(self, network: SoftActorCritic, settings: spec.Soft) -> None:
        super().__init__(network, settings)
        self.replay = Replay(settings.capacity, 1)
        self.replay.device = self.device
        self.rate_limiter = RateLimiter(self.replay, _ratio(settings), settings.learning_starts)
        self.target = copy.deepcopy(network.critics).requires_grad_(False)
        self._polyak = PolyakAverage(self.target, network.critics)
        self.warmup = warmup = critic_warmup(settings.critic_warmup_updates, self.device)
        self.policy_optimizer = Optimizer(
            network.policy,
            "adam",
            settings.max_gradient_norm,
            other_factor=warmup.policy_factor if warmup else None,
        )
        self.critic_optimizer = Optimizer(network.critics, "adam")
        self.step = Graphed(self._step)
        self._hold_temperature()

    @abstractmethod
    def losses(self, batch: Transitions, temperature: Tensor) -> Losses:
        """The policy's loss gives the critics no gradient, nor theirs the policy."""

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self.replay.add(unroll, actor)
        if not self.rate_limiter.refilling:
            self.network.standardizer.observe(unroll.observation, unroll.valid)
        self.rate_limiter.count_added(unroll.steps)

    def add_logged(self, unroll: Unroll, stream: Hashable) -> None:
        with self.rate_limiter.without_updates():
            self.add(unroll, stream)

    def change_settings(self, settings: spec.Soft) -> None:
        super().change_settings(settings)
        self.rate_limiter.wanted_ratio = _ratio(settings)
        self._hold_temperature()

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        temperature = float(self.network.policy.log_temperature.detach().exp())
        return {"temperature": temperature, "targetEntropy": self._target_entropy}

    def ready(self) -> bool:
        return self.rate_limiter.due

    def update(self, budget_spent: float) -> Update | None:
        if not self.ready():
            return None
        size = self.settings.batch_size
        metrics = self.step(self.replay.sample(size).unroll)
        self.rate_limiter.count_update(size)
        metrics += (len(self.replay), self.replay.nbytes)
        return Update(size, dict(zip(SoftLearning.metrics, metrics, strict=True)))

    def _step(self, batch: Unroll) -> tuple[Tensor, ...]:
        settings, log_temperature = self.settings, self.network.policy.log_temperature
        temperature = log_temperature.detach().exp()
        losses = self.losses(self.transitions(batch), temperature)
        policy_loss = losses.policy
        if self._learns_temperature:
            policy_loss = policy_loss + log_temperature * (losses.entropy - self._target_entropy)
        backward(policy_loss + losses.critics, self.policy_optimizer, self.critic_optimizer)
        if self.warmup:
            self.warmup.count_update()
        norm = self.policy_optimizer.apply(settings.learning_rate)
        self.critic_optimizer.apply(settings.learning_rate)
        self._polyak.step(settings.target_rate)
        self.network.trained.fill_(True)
        return (*(loss.detach() for loss in losses), temperature, norm)

    def transitions(self, batch: Unroll) -> Transitions:
        observations = batch.inputs().observation
        return Transitions(
            optree.tree_map(lambda leaf: leaf[0], observations),
            self.network.actions.flatten(batch.action)[0],
            batch.reward[0],
            optree.tree_map(lambda leaf: leaf[1], observations),
            batch.terminated[0],
        )

    @property
    def _target_entropy(self) -> float:
        wanted = self.settings.target_entropy
        return -self.network.actions.size if wanted is None else wanted

    @property
    def _learns_temperature(self) -> bool:
        return self.settings.learn_temperature and "temperature" not in self.scheduled_settings

    def _hold_temperature(self) -> None:
        if not self._learns_temperature:
            self.network.policy.log_temperature.detach().fill_(math.log(self.settings.temperature))


def _ratio(settings: spec.Soft) -> float:
    return settings.updates_per_step * settings.batch_size


class SacLearning(SoftLearning):
    def losses(self, batch: Transitions, temperature: Tensor) -> Losses:
        network = self.network
        with torch.no_grad():
            later = network.standardizer(batch.next_observation)
            action, log_prob = network.policy(later).sample()
            value = self.target.least(later, action) - temperature * log_prob
            targets = batch.reward + self.settings.discount * ~batch.terminated * value

        now = network.standardizer(batch.observation)
        features = network.critics.encoder(now)
        values = network.critics(features, batch.action)
        action, log_prob = network.policy(now).sample()
        chosen = network.critics(features.detach(), action, frozen=True).amin(0)
        return Losses(
            policy=(temperature * log_prob - chosen).mean(),
            critics=(values - targets).square().mean(),
            entropy=-log_prob.detach().mean(),
            mean_q=values.detach().mean(),
        )
