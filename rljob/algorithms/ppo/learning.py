"""PPO's update, in the order in which it happens."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple, SupportsFloat

import optree
import torch
from torch import Tensor

from rljob._runtime.machine import threads
from rljob.algorithms.actor_critic import losses
from rljob.algorithms.actor_critic.constrained import ConstrainedLearning
from rljob.algorithms.actor_critic.learning import CRITIC, ActorCriticLearning, rewards_of
from rljob.algorithms.actor_critic.rollout_buffer import Estimates, Hand, Minibatch, RolloutBuffer
from rljob.algorithms.base import Update
from rljob.algorithms.diagnostics import RecentMeans, approximate_kl, clip_fraction
from rljob.algorithms.estimators import generalized_advantages
from rljob.algorithms.traced import Updates
from rljob.connectors import Inputs
from rljob.data.unroll import Unroll
from rljob.errors import InputError
from rljob.networks import ActionDistribution
from rljob.optim import Optimizer, averaging
from rljob.spec import algorithms as spec

# As in Stable-Baselines3, whose `target_kl` then carries over.
_KL_MARGIN = 1.5
_OF_EACH_UPDATE = (
    "policy_loss",
    "entropy",
    "approx_kl",
    "clip_fraction",
    "value_loss",
    "gradient_norm",
)


class Prediction(NamedTuple):
    """What the network makes of a minibatch, with gradients."""

    features: Tensor
    """[L, N, size], from the policy's backbone."""
    policy: ActionDistribution
    log_ratios: Tensor
    """[L, N], log(π/μ) of the actions that were taken."""
    policy_loss: Tensor
    entropy: Tensor
    value_loss: Tensor
    """It is 0 if the critic has a network of its own, which is trained apart."""


class PpoLearning(ConstrainedLearning):
    """Each update is one minibatch. A critic that shares no layer with the policy trains apart."""

    metrics = (*ActorCriticLearning.metrics, "clip_fraction")
    synchronous = True
    settings: spec.Ppo

    def set_up(self) -> None:
        super().set_up()
        network, settings = self.network, self.settings
        self._apart = network.value_backbone is not None
        named = list(network.named_parameters())
        critic = {name: p for name, p in named if self._apart and name.split(".")[0] in CRITIC}
        self.optimizer = self.optimizer_of(each for each in named if each[0] not in critic)
        if critic:
            self.critic_optimizer = self.optimizer_of(critic.items())
        self.critic_updates = Updates(self, "the critic's update", self._update_critic)
        longest = settings.sequence_length if network.backbone.core else 1
        length = min(longest, settings.unroll_length, settings.batch_size)
        self.buffer = RolloutBuffer(length, settings, self.device, self.forget_traces)
        self._within_kl = torch.ones((), dtype=torch.bool, device=self.device)
        self._checked: set[str] = set()
        self._waiting: list[Unroll] = []
        self._spent_before = 0.0
        """By the earlier rounds. With this round's share, the last would have no learning rate."""

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self._waiting.append(self.prepared(unroll, actor))

    def due(self) -> int:
        return self.buffer.left or self.updates_per_pass * bool(self._waiting)

    def update(self, budget_spent: float) -> Update | None:
        if not self.due():
            return None
        if not self.buffer.left:
            self.begin_round(budget_spent)
        # What comes after the minibatch that goes too far is computed in vain.
        most = self.buffer.minibatches if self.settings.target_kl else self.buffer.left
        if not (count := min(self.buffer.left, self.most_updates, most)):
            return Update(0)
        hands, steps = self.buffer.deal(count)
        results = self._train_on(hands)
        self.train_cost_critics(hands, self._rate)
        if len(results) < count:
            self.buffer.left = 0
        if not len(results):
            return Update(0)
        metrics: dict[str, SupportsFloat] = self._recent.add(results)
        # A learner with fewer steps than the others still takes part in their updates.
        trained = int(steps[: len(results)].clip(min=1).sum())
        return Update(trained, metrics | self.deferred, len(results))

    @torch.no_grad()
    def begin_round(self, budget_spent: float) -> None:
        """Puts the unrolls that have come into the buffer, with their advantages."""
        settings, buffer = self.settings, self.buffer
        unroll, self._waiting = buffer.fill(self._waiting, settings.epochs), []
        rate = self.falling_rate(min(self._spent_before, budget_spent))
        self._spent_before = budget_spent
        if not buffer.left:
            return
        self.make_room_for(unroll)
        values, states = self._values(unroll)
        targets, advantages = self.estimate(unroll, values, rewards_of(unroll))
        self.take_stock(unroll, values[:-1], targets, buffer.minibatches * settings.batch_size)
        advantages, costs = self.less_costs(unroll, advantages, partial(self.estimate, unroll))
        buffer.keep(Estimates(values[:-1], targets, advantages, states, costs))

        self._rate, self._recent = rate, RecentMeans(_OF_EACH_UPDATE, buffer.minibatches)
        self._within_kl.fill_(True)

    def estimate(self, unroll: Unroll, values: Tensor, rewards: Tensor) -> tuple[Tensor, Tensor]:
        """The targets and the advantages [T, B] of a round, by GAE. `values` is [T+1, B]."""
        discounts, decay = self.settings.discount * ~unroll.terminated, self.settings.trace_decay
        advantages = generalized_advantages(values, rewards, discounts, unroll.valid[:-1], decay)
        return values[:-1] + advantages, advantages

    def _values(self, unroll: Unroll) -> tuple[Tensor, Any]:
        """The values [T+1, B], and the recurrent states [sequences, B, ...] where each begins."""
        at_once = self.buffer.steps_at_once
        if not self.network.backbone.core and at_once >= len(unroll.first):
            parts = self.buffer.in_parts(unroll)
            return torch.cat([self.network.values(part.inputs())[0] for part in parts], 1), None
        all_rows, all_lanes = (torch.arange(n, device=self.device) for n in unroll.first.shape)
        span = self.buffer.length if self.network.backbone.core else min(len(all_rows), at_once)
        values, states = [], []
        for lanes in all_lanes.split(max(1, at_once // span)):
            columns, starts = [], [optree.tree_map(lambda s, at=lanes: s[0, at], unroll.state)]
            for rows in all_rows.split(span):
                inputs = unroll.inputs(rows[:, None].expand(-1, len(lanes)), lanes)
                column, state = self.network.values(inputs._replace(state=starts[-1]))
                columns.append(column)
                starts.append(state)
            values.append(torch.cat(columns))
            states.append(optree.tree_map(lambda *each: torch.stack(each), *starts))
        return torch.cat(values, 1), optree.tree_map(lambda *each: torch.cat(each, 1), *states)

    def _train_on(self, hands: Hand) -> Tensor:
        """A row of metrics for each update that was made."""
        count, rate, critic = len(hands.sequences), self._rate, None
        if self._trains_side_by_side:
            critic = threads.second_core().submit(self._train_critic_beside, hands)
        results, made = self.updates(count, hands, learning_rate=rate)
        if made is not None:
            count = int(made.sum())
            results, hands = results[:count], Hand(*(leaf[:count] for leaf in hands))
        if self._apart and count:
            own = (
                critic.result() if critic else self.critic_updates(count, hands, learning_rate=rate)
            )
            results[:, -2], results[:, -1] = own[:, 0], results[:, -1].hypot(own[:, 1])
        return results  # type: ignore[no-any-return]

    def _train_critic_beside(self, hands: Hand) -> Any:
        # Each thread has a count of its own.
        torch.set_num_threads(1)
        return self.critic_updates(len(hands.sequences), hands, learning_rate=self._rate)

    @property
    def _trains_side_by_side(self) -> bool:
        """The actors wait, so a core is free. Only compiled steps leave Python's lock to it."""
        return (
            self.updates.scan.is_compiled
            and self.critic_updates.scan.is_compiled
            and (self.device.type, torch.get_num_threads()) == ("cpu", 1)
            and averaging.is_alone()
            and self.settings.target_kl is None
        )

    def loss(self, batch: Minibatch, prediction: Prediction, settings: spec.Ppo) -> Tensor:
        """What an update minimises. Override it to add a term."""
        value_loss = settings.value_weight * prediction.value_loss
        return prediction.policy_loss + value_loss - settings.entropy_weight * prediction.entropy

    def policy_loss(self, batch: Minibatch, log_ratios: Tensor, settings: spec.Ppo) -> Tensor:
        """The clipped surrogate, from log(π/μ) of each step."""
        surrogate = losses.clipped_surrogate(log_ratios, batch.advantages, settings.clip_ratio)
        return (surrogate * batch.policy_weights).sum()

    def value_loss(self, batch: Minibatch, features: Tensor, settings: spec.Ppo) -> Tensor:
        """The squared error in deviations of the returns, from the critic's features."""
        values, scale = self.network.value(features), self.network.value.scale
        clip = None if settings.value_clip is None else settings.value_clip * scale
        errors = losses.squared_errors(values, batch.targets, batch.values, clip)
        return (errors * batch.value_weights).sum() / scale.square()

    def next_inputs(self, batch: Minibatch) -> Inputs:
        """What each step led to: the next observation, and the step's reward."""
        return self.buffer.inputs_at(batch.rows + 1, batch.lanes)

    def step(self, hand: Hand, settings: spec.Ppo) -> tuple[Tensor, Tensor | None]:
        """Gives the metrics and, with `targetKl`, whether the update was made."""
        batch = self.buffer.gather(hand)
        features, weights = self.network.backbone(batch.inputs)[0], batch.policy_weights
        policy = self.network.policy(features, batch.inputs.action_mask)
        log_ratios = (policy.log_prob(batch.action) - batch.log_prob).clamp(
            max=losses.MAX_LOG_RATIO
        )
        policy_loss = self.policy_loss(batch, log_ratios, settings)
        entropy = (policy.entropy() * weights).sum()
        value_loss = (
            torch.zeros_like(entropy) if self._apart else self.value_loss(batch, features, settings)
        )
        prediction = Prediction(features, policy, log_ratios, policy_loss, entropy, value_loss)
        loss = self.loss(batch, prediction, settings)
        if self._apart:
            self._check_once("loss", loss, self.critic_optimizer, "outside")

        divergence, go = approximate_kl(log_ratios.detach(), weights), None
        if settings.target_kl is not None:
            too_far = averaging.average(divergence) > _KL_MARGIN * settings.target_kl
            go = self._within_kl & ~too_far
            self._within_kl.copy_(go)
        if self.warmup:
            self.warmup.count_update(go)
        norm = self.optimizer.step(loss, settings.learning_rate, go)
        with torch.no_grad():
            clipped = clip_fraction(log_ratios, weights, settings.clip_ratio)
            return torch.stack([policy_loss, entropy, divergence, clipped, value_loss, norm]), go

    def _update_critic(self, hand: Hand, settings: spec.Ppo) -> Tensor:
        assert self.network.value_backbone is not None
        batch = self.buffer.gather(hand)
        value_loss = self.value_loss(batch, self.network.value_backbone(batch.inputs)[0], settings)
        self._check_once("value_loss", value_loss, self.optimizer, "inside")
        loss = settings.value_weight * value_loss
        norm = self.critic_optimizer.step(loss, settings.learning_rate)
        return torch.stack([value_loss.detach(), norm])

    def _check_once(self, method: str, loss: Tensor, other: Optimizer, where: str) -> None:
        """A subclass's loss would not train any weights of the `other` optimiser."""
        if method in self._checked or type(self) is PpoLearning:
            return
        self._checked.add(method)
        found = torch.autograd.grad(
            loss, other.flat.parameters, retain_graph=True, allow_unused=True
        )
        for name, gradient in zip(other.flat.named, found, strict=True):
            if gradient is not None:
                raise InputError(
                    f"{method} would not train {name}, since the critic trains apart: put it "
                    f"{where} the network's value or value_backbone, or detach it"
                )

    def state_dict(self) -> dict[str, Any]:
        """The rest of a round that is under way is lost."""
        return super().state_dict() | {"budget_spent": self._spent_before}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._spent_before = float(state["budget_spent"])
