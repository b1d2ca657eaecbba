"""The update of SAC and DDPPO, which trains the policy and the critics in one pass."""

from abc import abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rljob.algorithms.soft.learning import SoftLearning, Transitions
from rljob.algorithms.soft.network import SoftActorCritic
from rljob.data.unroll import Unroll
from rljob.optim.optimizer import gradients
from rljob.spec import algorithms as spec


class Losses(NamedTuple):
    """The two that are minimised, and two metrics. Each has one element."""

    policy: Tensor
    critics: Tensor
    entropy: Tensor
    mean_q: Tensor


class JointLearning(SoftLearning):
    network: SoftActorCritic

    @abstractmethod
    def losses(self, batch: Transitions, temperature: Tensor, settings: spec.Soft) -> Losses:
        """The policy's loss gives the critics no gradient, nor theirs the policy."""

    def train_on(self, batches: Unroll, count: int, budget_spent: float) -> dict[str, Any]:
        return dict(zip(SoftLearning.metrics, self.updates(count, batches)[-1], strict=False))

    def step(self, batch: Unroll, settings: Any) -> Tensor:
        temperature = self.temperature
        losses = self.losses(self.transitions(batch), temperature, settings)
        loss = losses.policy + losses.critics + self.temperature_loss(losses.entropy, settings)
        of_policy, of_critics = gradients(loss, self.policy_optimizer, self.critic_optimizer)
        if self.warmup:
            self.warmup.count_update()
        norm = self.policy_optimizer.apply(of_policy, settings.learning_rate)
        self.critic_optimizer.apply(of_critics, settings.learning_rate)
        self.after_policy_step(settings)
        self.target.follow(settings.target_rate)
        return torch.stack([*losses, temperature, norm]).detach()
