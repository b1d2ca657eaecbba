from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import ClassVar, SupportsFloat

import torch
from torch import Tensor

from rljob.algorithms.actor_critic.annealing import Annealing
from rljob.algorithms.actor_critic.bonus import BONUS, EpisodicBonus
from rljob.algorithms.actor_critic.losses import MAX_LOG_RATIO, moments
from rljob.algorithms.actor_critic.network import ActorCritic
from rljob.algorithms.diagnostics import Deferred, explained_variance
from rljob.algorithms.estimators import VTrace, vtrace
from rljob.algorithms.noise import without_noise
from rljob.algorithms.traced import TracedLearning
from rljob.data.unroll import Unroll
from rljob.errors import InputError
from rljob.networks.distributions import ActionDistribution
from rljob.optim.optimizer import Optimizer
from rljob.optim.warmup import critic_warmup
from rljob.spec import algorithms as spec

CRITIC = ("value", "value_backbone")
"""The submodules that serve the value estimate alone."""


class ActorCriticLearning(TracedLearning):
    metrics: ClassVar[tuple[str, ...]] = (
        "policy_loss",
        "value_loss",
        "entropy",
        "gradient_norm",
        "approx_kl",
        "explained_variance",
        "action_deviation",
        "rate_factor",
    )
    advice: ClassVar[Mapping[str, str]] = {
        "entropy": "raise entropyWeight, or lower learningRate",
        "critic": "raise criticRateFactor, or set model.core if observations hide the state",
        "bounds": "lower entropyWeight, learningRate or model.initialDeviation",
        "lag": "raise batchSize, or lower learner.queueSize and learner.maxWeightsAge",
        "evaluation": "lower entropyWeight, or set model.core if observations hide the state",
    }
    no_dropout = "divides each action's probability by the one that it had when the policy acted"
    _takes_tensors = True
    network: ActorCritic
    settings: spec.PolicyGradient

    def set_up(self) -> None:
        network, settings = self.network, self.settings
        self.warmup = critic_warmup(settings.critic_warmup_updates, self.device)
        self.annealing = Annealing(settings.min_rate_factor, self.device)
        self.deferred: dict[str, SupportsFloat] = {"rate_factor": self.annealing.policy_factor}
        """The metrics that no update computes."""
        if network.policy.log_deviations:
            self.deferred["action_deviation"] = Deferred(network.policy.deviation)

    @cached_property
    def _bonus(self) -> EpisodicBonus | None:
        """The first unroll decides, since all must have the same arrays."""
        has_bonus = self.settings.exploration_bonus is not None
        return EpisodicBonus(self.network.spec, self.device) if has_bonus else None

    def prepared(self, unroll: Unroll, actor: Hashable) -> Unroll:
        """An actor's unroll as it is trained on."""
        if self.settings.noise_correlation:
            unroll = without_noise(unroll)
        if self._bonus is None:
            if self.settings.exploration_bonus:
                raise InputError("to begin a bonus during a run, start with explorationBonus: 0")
            return unroll
        bonus = self._bonus(unroll, actor) * (self.settings.exploration_bonus or 0)
        return unroll._replace(extras=unroll.extras | {BONUS: bonus})

    def optimizer_of(self, named: Iterable[tuple[str, Tensor]]) -> Optimizer:
        settings = self.settings
        return Optimizer(
            dict(named),
            settings.optimizer,
            settings.max_gradient_norm,
            # A policy that outruns its critic climbs the critic's errors.
            dict.fromkeys(CRITIC, settings.critic_rate_factor),
            settings.optimizer_epsilon,
            [each.policy_factor for each in (self.annealing, self.warmup) if each],
            **self.optimizer_options(),
        )

    def take_stock(self, unroll: Unroll, values: Tensor, targets: Tensor, new_steps: float) -> None:
        """Fits the critic's scale and the policy's rate to a round's targets."""
        series = torch.stack([targets, unroll.reward, unroll.terminated, targets - values])
        found = moments(series.flatten(1), unroll.valid[:-1].flatten().expand(4, -1))
        _, means, variances = found
        self.network.value.follow(means[0], variances[0])
        self.annealing.observe(found, new_steps)
        self.deferred["explained_variance"] = explained_variance(variances[3], variances[0])


def predict(network: ActorCritic, batch: Unroll) -> tuple[ActionDistribution, Tensor, Tensor]:
    """The policy and log(π/μ) at the first T rows, and the values [T+1, B]."""
    features, values = network(batch.inputs())
    mask = None if batch.action_mask is None else batch.action_mask[:-1]
    policy = network.policy(features, mask)
    # An overridden action has no behaviour probability. For values it counts as on-policy.
    chosen = batch.valid[:-1] & ~batch.overridden
    log_ratios = torch.where(chosen, policy.log_prob(batch.action) - batch.extras["log_prob"], 0)
    return policy, log_ratios.clamp(max=MAX_LOG_RATIO), values


def rewards_of(unroll: Unroll) -> Tensor:
    """With any bonus, which is kept apart since an LSTM must read the rewards that it acted on."""
    rewards: Tensor = unroll.reward
    return rewards + unroll.extras[BONUS] if BONUS in unroll.extras else rewards


def vtrace_of(
    batch: Unroll, log_ratios: Tensor, settings: spec.ActorCritic, values: Tensor, rewards: Tensor
) -> VTrace:
    return vtrace(
        values,
        rewards,
        settings.discount * ~batch.terminated,
        log_ratios.exp(),
        batch.valid[:-1],
        rho_clip=settings.rho_clip,
        trace_clip=settings.trace_clip,
        trace_decay=settings.trace_decay,
    )
