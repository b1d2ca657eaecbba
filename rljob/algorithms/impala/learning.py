from collections.abc import Hashable

import torch
from torch import Tensor

from rljob.algorithms.actor_critic.learning import (
    ActorCriticLearning,
    predict,
    rewards_of,
    vtrace_of,
)
from rljob.algorithms.actor_critic.losses import moments, policy_gradient
from rljob.algorithms.base import Update
from rljob.algorithms.diagnostics import approximate_kl, explained_variance
from rljob.data.batches import WaitingLanes, stacked
from rljob.data.unroll import Unroll
from rljob.spec import algorithms as spec


class ImpalaLearning(ActorCriticLearning):
    settings: spec.Impala

    def set_up(self) -> None:
        super().set_up()
        self.optimizer = self.optimizer_of(self.network.named_parameters())
        self._waiting = WaitingLanes(self.settings)

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self._waiting.add(self.prepared(unroll, actor))

    def due(self) -> int:
        return self._waiting.batches

    def update(self, budget_spent: float) -> Update | None:
        if not (count := min(self.due(), self.most_updates)):
            return None
        self.make_room_for(lanes := self._waiting.take(count))
        rates = self.falling_rate(self.spent_at_each(budget_spent, count))
        results = self.updates(count, stacked(lanes, count), learning_rate=rates)
        metrics = dict(zip(self.metrics, results[-1], strict=False))
        return Update(lanes.steps, metrics | self.deferred, count)

    def step(self, batch: Unroll, settings: spec.Impala) -> Tensor:
        valid = batch.valid[:-1]
        chosen = valid & ~batch.overridden
        policy, log_ratios, values = predict(self.network, batch)
        with torch.no_grad():
            targets, advantages = vtrace_of(batch, log_ratios, settings, values, rewards_of(batch))
            masks = torch.stack([valid, valid, valid, valid, chosen])
            series = [targets, batch.reward, batch.terminated, targets - values[:-1], advantages]
            found = moments(torch.stack(series).flatten(1), masks.flatten(1))
            counts, means, variances = found
            each_valid, each_chosen = valid / counts[0], chosen / counts[4]
            self.annealing.observe(found, valid.numel())
            if settings.normalize_advantages:
                advantages = (advantages - means[4]) / (variances[4].sqrt() + 1e-8)

        errors = (values[:-1] - targets) / self.network.value.scale
        value_loss = (errors.square() * each_valid).sum() / 2
        gradient = policy_gradient(log_ratios, advantages, settings.rho_clip)
        policy_loss = (gradient * each_chosen).sum()
        entropy = (policy.entropy() * each_chosen).sum()
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy

        if self.warmup:
            self.warmup.count_update()
        norm = self.optimizer.step(loss, settings.learning_rate)
        self.network.value.follow(means[0], variances[0])
        divergence = approximate_kl(log_ratios.detach(), each_chosen)
        explained = explained_variance(variances[3], variances[0])
        return torch.stack([policy_loss, value_loss, entropy, norm, divergence, explained]).detach()
