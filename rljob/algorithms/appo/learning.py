from collections.abc import Hashable
from functools import partial

import torch
from torch import Tensor

from rljob.algorithms.actor_critic.constrained import ConstrainedLearning
from rljob.algorithms.actor_critic.learning import (
    ActorCriticLearning,
    predict,
    rewards_of,
    vtrace_of,
)
from rljob.algorithms.actor_critic.losses import MAX_LOG_RATIO, clipped_surrogate
from rljob.algorithms.actor_critic.rollout_buffer import Estimates, Hand, RolloutBuffer
from rljob.algorithms.base import Update
from rljob.algorithms.diagnostics import RecentMeans, approximate_kl, clip_fraction
from rljob.data.batches import WaitingLanes
from rljob.data.unroll import Unroll
from rljob.spec import algorithms as spec

_OF_EACH_UPDATE = (*ActorCriticLearning.metrics[:5], "clip_fraction")


class AppoLearning(ConstrainedLearning):
    """A round is the lanes that have arrived, as soon as they fill a batch."""

    metrics = (*ActorCriticLearning.metrics, "clip_fraction")
    settings: spec.Appo

    def set_up(self) -> None:
        super().set_up()
        network, settings = self.network, self.settings
        self.optimizer = self.optimizer_of(network.named_parameters())
        length = settings.unroll_length if network.backbone.core else 1
        self.buffer = RolloutBuffer(length, settings, self.device, self.forget_traces)
        self._waiting = WaitingLanes(settings)

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self._waiting.add(self.prepared(unroll, actor))

    def due(self) -> int:
        return self.buffer.left or self.updates_per_pass * bool(self._waiting.batches)

    def update(self, budget_spent: float) -> Update | None:
        if not self.due():
            return None
        if not self.buffer.left:
            self.begin_round(budget_spent)
        count = min(self.buffer.left, self.most_updates)
        hands, steps = self.buffer.deal(count)
        results = self.updates(count, hands, learning_rate=self._rate)
        self.train_cost_critics(hands, self._rate)
        metrics = self._recent.add(results)
        # A learner with fewer steps than the others still takes part in their updates.
        return Update(int(steps.clip(min=1).sum()), metrics | self.deferred, count)

    @torch.no_grad()
    def begin_round(self, budget_spent: float) -> None:
        """V-trace corrects for the actors' lag alone, and not for what the epochs then change.

        Training raises the ratios of the steps that were lucky. Weighted by those, noise would look
        like a reward for every step, and the policy would learn to keep its episodes going.
        """
        settings, buffer = self.settings, self.buffer
        assert settings.epochs, "planning fills it in"
        unroll = buffer.fill([self._waiting.take(self._waiting.batches)], settings.epochs)
        self.make_room_for(unroll)
        parts = buffer.in_parts(unroll)
        predicted = zip(*(predict(self.network, part)[1:] for part in parts), strict=True)
        log_ratios, values = (torch.cat(each, 1) for each in predicted)
        estimate = partial(vtrace_of, unroll, log_ratios, settings)
        targets, advantages = estimate(values, rewards_of(unroll))
        self.take_stock(unroll, values[:-1], targets, buffer.minibatches * settings.batch_size)
        advantages, cost_targets = self.less_costs(unroll, advantages, estimate)
        buffer.keep(Estimates(values[:-1], targets, advantages, unroll.state, cost_targets))

        self._rate = self.falling_rate(budget_spent)
        self._recent = RecentMeans(_OF_EACH_UPDATE, buffer.minibatches)

    def step(self, hand: Hand, settings: spec.Appo) -> Tensor:
        batch = self.buffer.gather(hand)
        features, values = self.network.evaluate(batch.inputs)
        policy = self.network.policy(features, batch.inputs.action_mask)
        weights = batch.policy_weights
        log_ratios = (policy.log_prob(batch.action) - batch.log_prob).clamp(max=MAX_LOG_RATIO)
        surrogate = clipped_surrogate(log_ratios, batch.advantages, settings.clip_ratio)
        policy_loss, entropy = (surrogate * weights).sum(), (policy.entropy() * weights).sum()
        errors = (values - batch.targets) / self.network.value.scale
        value_loss = (errors.square() * batch.value_weights).sum() / 2
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy

        if self.warmup:
            self.warmup.count_update()
        norm = self.optimizer.step(loss, settings.learning_rate)
        with torch.no_grad():
            divergence = approximate_kl(log_ratios, weights)
            clipped = clip_fraction(log_ratios, weights, settings.clip_ratio)
            return torch.stack([policy_loss, value_loss, entropy, norm, divergence, clipped])
