from typing import Any

import torch
from torch import Tensor

from rljob.algorithms.base import Update
from rljob.algorithms.ddppo.losses import lambda_returns
from rljob.algorithms.ddppo.refits import Data, Refits
from rljob.algorithms.soft.joint import JointLearning, Losses
from rljob.algorithms.soft.learning import Transitions
from rljob.networks.encoding.flat import Flattener
from rljob.spaces import Tree
from rljob.spec import algorithms as spec
from rljob.world import WorldModel


class DdppoLearning(JointLearning):
    metrics = (
        *JointLearning.metrics,
        "horizon",
        "rollout_model_error",
        "gradient_model_error",
        "derivative_loss",
        "refit_seconds",
    )
    no_batch_norm = "needs each imagined state's own gradient, which a batch's statistics distort"
    settings: spec.Ddppo

    def set_up(self) -> None:
        super().set_up()
        network, settings = self.network, self.settings
        self._states = Flattener(network.observation_space)
        sizes = (self._states.size, network.actions.size)
        self.world = WorldModel(*sizes, **dict(settings.world_model)).to(self.device)
        self.refits = Refits(self.world, settings, self._everything, self.executor)
        self._horizon = self.horizon

    @property
    def horizon(self) -> int:
        settings = self.settings
        share = min(1, self.rate_limiter.env_steps / settings.horizon_steps)
        rise = (settings.final_horizon or settings.horizon) - settings.horizon
        return settings.horizon + int(share * rise)

    def update(self, budget_spent: float) -> Update | None:
        if self.ready() and self.refits.advance(self.rate_limiter.env_steps):
            return Update(0, dict(self.refits.metrics))
        if self.horizon != self._horizon:
            self._horizon = self.horizon
            self.updates.scan.forget()
        update = super().update(budget_spent)
        if update is None:
            return None
        own = {"horizon": self.horizon, **self.refits.metrics}
        return update._replace(metrics={**update.metrics, **own})

    def losses(self, batch: Transitions, temperature: Tensor, settings: Any) -> Losses:
        """Row 0 is the replayed step, and the imagined ones follow from where it led.

        No step leads to an episode's first state, so there the policy follows the critics alone.
        """
        network = self.network
        states = [*map(self._states.flatten, (batch.observation, batch.next_observation))]
        actions, rewards, ends = [batch.action], [batch.reward], [batch.terminated]
        log_probs = []
        for remaining in reversed(range(self.horizon + 1)):
            action, log_prob = network.policy(self._seen(states[-1])).sample()
            actions.append(action)
            log_probs.append(log_prob)
            if remaining:
                step = self.world.step(states[-1], action)
                rewards.append(step.rewards)
                ends.append(ends[-1] | step.terminated)
                # Past the end there is no data, and the model could run off to infinity.
                states.append(torch.where(ends[-1][:, None], states[-1].detach(), step.next_states))

        going = ~torch.stack(ends)
        bonuses = -temperature * torch.stack(log_probs)
        later = self.target.network.least(self._seen(torch.cat(states[1:])), torch.cat(actions[1:]))
        returns = lambda_returns(
            torch.stack(rewards),
            settings.discount * going,
            later.view_as(going),
            bonuses,
            settings.trace_decay,
        )
        taken = torch.cat([torch.ones_like(going[:1]), going[:-1]])
        features = network.critics.encoder(self._seen(torch.cat(states[:-1]).detach()))
        values = network.critics(features, torch.cat(actions[:-1]).detach()).view(2, *taken.shape)
        action, log_prob = network.policy(self._seen(states[0])).sample()
        chosen = network.critics(features[: len(action)].detach(), action, frozen=True).amin(0)
        gains = torch.cat([(chosen - temperature * log_prob)[None], returns[1:] + bonuses[:-1]])
        trained = torch.cat([batch.first[None], going[:-1]])
        return Losses(
            policy=-(gains * trained).sum() / trained.sum().clamp(min=1),
            critics=((values - returns.detach()).square().mean(0) * taken).sum() / taken.sum(),
            entropy=-log_prob.detach().mean(),
            mean_q=values.detach()[:, 0].mean(),
        )

    def _seen(self, states: Tensor) -> Tree:
        return self.network.standardizer(self._states.nest(states))

    def _everything(self) -> Data:
        steps = self.transitions(self.replay.everything().to(self.device))
        before, after = map(self._states.flatten, (steps.observation, steps.next_observation))
        return before, steps.action, steps.reward, after, steps.terminated
