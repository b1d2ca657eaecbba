from collections.abc import Hashable, Mapping
from typing import ClassVar, SupportsFloat

import numpy as np
import torch
from torch import Tensor

from rljob.algorithms.base import Learning, Update
from rljob.algorithms.diagnostics import Deferred, approximate_kl, explained_variance
from rljob.algorithms.graphs import Graphed
from rljob.algorithms.impala.losses import Moments, VTrace, moments, policy_gradient, vtrace
from rljob.algorithms.impala.network import ActorCritic
from rljob.algorithms.impala.rate_decay import ConstantRewardDecay
from rljob.algorithms.optimizer import Optimizer
from rljob.algorithms.warmup import critic_warmup
from rljob.data.batches import Batches
from rljob.data.unroll import Unroll
from rljob.networks.distributions import ActionDistribution
from rljob.spec import algorithms as spec

# Keeps π/μ finite where the policies have drifted far apart.
MAX_LOG_RATIO = 20.0


class PolicyGradientLearning(Learning):
    """What IMPALA, APPO and PPO share."""

    metrics: ClassVar[tuple[str, ...]] = (
        "policy_loss",
        "value_loss",
        "entropy",
        "gradient_norm",
        "approx_kl",
        "explained_variance",
        "action_deviation",
    )
    advice: ClassVar[Mapping[str, str]] = {
        "entropy": "raise entropyWeight, or lower learningRate",
        "critic": "lower discount, or raise criticRateFactor",
        "bounds": "lower entropyWeight, learningRate or model.initialDeviation",
        "lag": "raise batchSize, or lower learner.queueSize and learner.maxWeightsAge",
        "evaluation": "lower entropyWeight, or set model.core if observations hide the state",
    }
    network: ActorCritic
    settings: spec.PolicyGradient

    def __init__(self, network: ActorCritic, settings: spec.PolicyGradient) -> None:
        super().__init__(network, settings)
        # A policy that outruns its critic climbs the critic's errors.
        factors = dict.fromkeys(("value", "value_backbone"), settings.critic_rate_factor)
        self.warmup = critic_warmup(settings.critic_warmup_updates, self.device)
        self.optimizer = Optimizer(
            network,
            settings.optimizer,
            settings.max_gradient_norm,
            factors,
            settings.optimizer_epsilon,
            self.warmup.policy_factor if self.warmup else None,
        )
        self._decay = ConstantRewardDecay(self.device) if network.revision else None
        self._deviation = {}
        if network.policy.log_deviations:
            self._deviation["action_deviation"] = Deferred(network.policy.deviation)

    def learning_rate(self, budget_spent: float) -> np.ndarray:
        falls = self.settings.learning_rate_schedule == "linear"
        remaining = 1 - budget_spent * (falls and "learning_rate" not in self.scheduled_settings)
        return np.array(self.settings.learning_rate * remaining, np.float32)

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        return {"learningRate": float(self.learning_rate(budget_spent))}

    def decayed(self, rate: Tensor, outcomes: Moments, new_steps: float) -> Tensor:
        """A run of the first release goes on without the decay."""
        return rate * self._decay.factor(outcomes, new_steps) if self._decay else rate

    def descend(self, loss: Tensor, learning_rate: Tensor) -> Tensor:
        if self.warmup:
            self.warmup.count_update()
        return self.optimizer.step(loss, learning_rate)

    def diagnostics(
        self, log_ratios: Tensor, weights: Tensor, values: Tensor, targets: Tensor, valid: Tensor
    ) -> dict[str, SupportsFloat]:
        return {
            "approx_kl": Deferred(approximate_kl, log_ratios, weights),
            "explained_variance": Deferred(explained_variance, values, targets, valid),
            **self._deviation,
        }


class ImpalaLearning(PolicyGradientLearning):
    stored_names: ClassVar[Mapping[str, str]] = {"optimizer": "descent"}
    settings: spec.Impala

    def __init__(self, network: ActorCritic, settings: spec.Impala) -> None:
        super().__init__(network, settings)
        self._batches = Batches(settings)
        self.step = Graphed(self._step)

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self._batches.add(unroll)

    def ready(self) -> bool:
        return self._batches.ready

    def update(self, budget_spent: float) -> Update | None:
        if (arrays := self._batches.take()) is None:
            return None
        scalars, steps = self.step(arrays, self.learning_rate(budget_spent))
        metrics = dict(zip(self.metrics, scalars, strict=False))
        return Update(arrays.steps, metrics | self.diagnostics(*steps))

    def _step(self, batch: Unroll, learning_rate: Tensor) -> tuple[tuple[Tensor, ...], ...]:
        """Returns the first metrics, and the arguments of `diagnostics`."""
        settings, valid = self.settings, batch.valid[:-1]
        chosen = valid & ~batch.overridden
        policy, log_ratios, values = predict(self.network, batch)

        with torch.no_grad():
            targets, advantages = vtrace_of(batch, values, log_ratios, settings)
            masks = torch.stack([valid, chosen, valid, valid])
            series = torch.stack([targets, advantages, batch.reward, batch.terminated])
            counts, means, variances = moments(series.flatten(1), masks.flatten(1))
            each_valid, each_chosen = masks[:2] / counts[:2, None, None]
            outcomes = Moments(counts[2:], means[2:], variances[2:])
            learning_rate = self.decayed(learning_rate, outcomes, valid.numel())
            if settings.normalize_advantages:
                advantages = (advantages - means[1]) / (variances[1].sqrt() + 1e-8)

        errors = (values[:-1] - targets) / self.network.value.scale
        value_loss = (errors.square() * each_valid).sum() / 2
        policy_loss = (
            policy_gradient(log_ratios, advantages, settings.rho_clip) * each_chosen
        ).sum()
        entropy = (policy.entropy() * each_chosen).sum()
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy

        norm = self.descend(loss, learning_rate)
        self.network.value.follow(means[0], variances[0])
        scalars = (policy_loss.detach(), value_loss.detach(), entropy.detach(), norm)
        return scalars, (log_ratios.detach(), each_chosen, values.detach()[:-1], targets, valid)


def predict(network: ActorCritic, batch: Unroll) -> tuple[ActionDistribution, Tensor, Tensor]:
    """The policy and log(π/μ) at the first T rows, and the values [T+1, B]."""
    features, values = network(batch.inputs())
    mask = None if batch.action_mask is None else batch.action_mask[:-1]
    policy = network.policy(features, mask)
    # An overridden action has no behaviour probability. For values it counts as on-policy.
    chosen = batch.valid[:-1] & ~batch.overridden
    log_ratios = torch.where(chosen, policy.log_prob(batch.action) - batch.extras["log_prob"], 0)
    return policy, log_ratios.clamp(max=MAX_LOG_RATIO), values


def vtrace_of(
    batch: Unroll, values: Tensor, log_ratios: Tensor, settings: spec.ActorCritic
) -> VTrace:
    return vtrace(
        values,
        batch.reward,
        settings.discount * ~batch.terminated,
        log_ratios.exp(),
        batch.valid[:-1],
        rho_clip=settings.rho_clip,
        trace_clip=settings.trace_clip,
        trace_decay=settings.trace_decay,
    )
