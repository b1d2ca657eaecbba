from collections.abc import Hashable
from operator import itemgetter

import numpy as np
import optree
import torch
from torch import Tensor

from rljob.algorithms.iql.losses import advantage_weights, expectile_loss
from rljob.algorithms.iql.network import IqlNetwork
from rljob.algorithms.offline.learning import OfflineLearning
from rljob.data.unroll import Unroll
from rljob.optim.optimizer import Optimizer
from rljob.optim.targets import Target
from rljob.spec import algorithms as spec


class IqlLearning(OfflineLearning):
    metrics = (*OfflineLearning.metrics, "value_loss", "mean_q")
    network: IqlNetwork
    settings: spec.Iql

    def set_up(self) -> None:
        super().set_up()
        self.critic_optimizer = Optimizer(dict(self.network.critics.named_parameters()), "adam")
        self.target = Target(self.network.critics, self.critic_optimizer.flat)
        self._scale_is_known = False

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        """Values are learned in units of the largest reward of the first batch that has one."""
        super().add(unroll, actor)
        if not self._scale_is_known:
            scale = self.network.critics.reward_scale
            if not scale:
                largest = np.abs(unroll.reward).max(0).reshape(-1, self._width).max(1)
                scale.fill_(float(largest[np.argmax(largest > 0)]))
            self._scale_is_known = bool(scale)

    def step(self, given: tuple[Unroll, Tensor], settings: spec.Iql) -> Tensor:
        batch, policy_rate = given
        critics, target = self.network.critics, self.target.network
        now, later, action = (
            optree.tree_map(itemgetter(row), tree)
            for row, tree in ((0, batch.observation), (1, batch.observation), (0, batch.action))
        )
        usable = batch.valid[0] & batch.extras["has_outcome"][0]
        each = usable / usable.sum().clamp(min=1)
        scale = torch.where(critics.reward_scale > 0, critics.reward_scale, 1)

        with torch.no_grad():
            following = settings.discount * ~batch.terminated[0] * critics.v(critics.encoder(later))
            targets = batch.reward[0] / scale + following
            logged = target.q(target.encoder(now), action).amin(0)
        features = critics.encoder(now)
        q, advantages = critics.q(features, action), logged - critics.v(features.detach())
        q_loss = ((q - targets).square() * each).sum()
        v_loss = (expectile_loss(advantages, settings.expectile) * each).sum()
        self.critic_optimizer.step(q_loss + v_loss, settings.learning_rate)

        with torch.no_grad():
            self.target.follow(settings.target_rate)
            spread = (advantages.square() * each).sum().sqrt() + 1e-8
            advantages = (
                advantages / spread if settings.normalize_advantages else advantages * scale
            )
            weights = advantage_weights(
                advantages, settings.inverse_temperature, settings.max_weight
            )
            weights = weights * each / (weights * each).sum().clamp(min=1e-30)
        cloned = self.clone(batch, weights[None], policy_rate)
        own = (q_loss.detach() * scale.square() / 2, (logged * each).sum() * scale)
        return torch.stack([*cloned, *own])
