from collections.abc import Hashable
from typing import Any

import numpy as np
import optree
import torch
from torch import Tensor

from rljob.algorithms.soft.learning import SoftLearning
from rljob.algorithms.streams import Carried
from rljob.algorithms.traced import Updates
from rljob.algorithms.xqc.losses import projected
from rljob.algorithms.xqc.network import LARGEST_VALUE, NormalizedActorCritic
from rljob.data.unroll import Unroll
from rljob.spec import algorithms as spec


class XqcLearning(SoftLearning):
    """An update trains the critics, and every `policyDelay`th one the policy too."""

    network: NormalizedActorCritic
    settings: spec.Xqc

    def set_up(self) -> None:
        super().set_up()
        self.policy_updates = Updates(self, "the policy's update", self._update_policy)
        self._returns = Carried[np.ndarray]()

    def add_logged(self, unroll: Unroll, stream: Hashable) -> None:
        """A time limit does not end a sum here, as it does not in the critics' values."""
        super().add_logged(unroll, stream)
        sums, rows = self._returns.take(stream), np.empty(unroll.reward.shape)
        for row, (reward, valid) in enumerate(zip(unroll.reward, unroll.valid, strict=False)):
            before = 0 if sums is None else sums
            rows[row] = np.where(valid, self.settings.discount * before + reward, before)
            sums = rows[row] * ~unroll.terminated[row]
        self._returns.keep(stream, np.asarray(sums))
        if not self.rate_limiter.refilling:
            self.network.critics.returns.observe(rows[unroll.valid[:-1]])

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        return super().moving_settings(budget_spent) | {
            "learningRate": self.falling_rate(budget_spent)
        }

    def falling_rate(self, budget_spent: Any) -> Any:
        falls = "learning_rate" not in self.scheduled_settings
        fallen = falls * budget_spent * (1 - self.settings.final_rate_factor)
        return self.settings.learning_rate * (1 - fallen)

    def train_on(self, batches: Unroll, count: int, budget_spent: float) -> dict[str, Any]:
        rate, delay, start = self.falling_rate(budget_spent), self.settings.policy_delay, 0
        latest: dict[str, Any] = {}
        while start < count:
            until_policy = delay - (self.rate_limiter.updates + start) % delay
            part = _between(batches, start, end := min(count, start + until_policy))
            results = self.updates(end - start, part, learning_rate=rate)[-1]
            latest |= zip(("value_loss", "mean_q"), results, strict=True)
            if end - start == until_policy:
                last = _between(batches, end - 1, end)
                results = self.policy_updates(1, last, learning_rate=rate)[-1]
                names = ("policy_loss", "entropy", "temperature", "gradient_norm")
                latest |= zip(names, results, strict=True)
            start = end
        return latest

    def step(self, batch: Unroll, settings: spec.Xqc) -> Tensor:
        """Steps and their successors pass as one batch, so that both get the same statistics."""
        network, critics, target = self.network, self.network.critics, self.target.network
        steps, size = self.transitions(batch), batch.lanes
        with torch.no_grad():
            both = network.standardizer(_joined(steps.observation, steps.next_observation))
            action, log_prob = network.policy(_between(both, size, None)).sample()
            actions = torch.cat([steps.action, action])
            later = target(target.encoder(both), actions, by_batch=True, kept=slice(size, None))
            first, second = target.values(later)
            lower = torch.where((first <= second)[:, None], later[0], later[1]).exp()
            soft = critics.atoms - (self.temperature * log_prob)[:, None]
            scale, discounts = critics.returns(steps.reward), settings.discount * ~steps.terminated
            moved = (steps.reward / scale)[:, None] + discounts[:, None] * soft
            targets = projected(lower, moved, LARGEST_VALUE)

        log_probs = critics(critics.encoder(both), actions, by_batch=True, kept=slice(size))
        loss = -(targets * log_probs).sum(-1).mean(-1).sum()
        self.critic_optimizer.step(loss, settings.learning_rate)
        critics.twins.project()
        self.target.follow(settings.target_rate)
        return torch.stack([loss, critics.values(log_probs).mean() * scale]).detach()

    def _update_policy(self, batch: Unroll, settings: spec.Xqc) -> Tensor:
        network, temperature = self.network, self.temperature
        now = network.standardizer(self.transitions(batch).observation)
        action, log_prob = network.policy(now, by_batch=True).sample()
        with torch.no_grad():
            features = network.critics.encoder(now)
        value = network.critics.values(network.critics(features, action)).amin(0)
        policy_loss, entropy = (temperature * log_prob - value).mean(), -log_prob.detach().mean()
        loss = policy_loss + self.temperature_loss(entropy, settings)
        if self.warmup:
            self.warmup.count_update(torch.full_like(entropy, settings.policy_delay))
        norm = self.policy_optimizer.step(loss, settings.learning_rate)
        network.policy.layers.project()
        self.after_policy_step(settings)
        return torch.stack([policy_loss, entropy, temperature, norm]).detach()

    @property
    def usual_entropy(self) -> float:
        return -self.network.actions.size / 2


def _joined(now: Any, later: Any) -> Any:
    return optree.tree_map(lambda *leaves: torch.cat(leaves), now, later)


def _between(tree: Any, start: int, end: int | None) -> Any:
    return optree.tree_map(lambda leaf: leaf[start:end], tree)
