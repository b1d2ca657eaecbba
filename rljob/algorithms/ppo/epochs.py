"""Training on a round's steps for several epochs, in shuffled minibatches."""

from abc import abstractmethod
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple, SupportsFloat

import numpy as np
import torch
from torch import Tensor

from rljob.algorithms import diagnostics
from rljob.algorithms.averaging import average
from rljob.algorithms.base import Update
from rljob.algorithms.graphs import Graphed
from rljob.algorithms.impala.learning import MAX_LOG_RATIO, PolicyGradientLearning
from rljob.algorithms.impala.losses import Moments, moments
from rljob.algorithms.impala.network import ActorCritic
from rljob.algorithms.ppo.losses import clipped_surrogate
from rljob.algorithms.ppo.rollout_buffer import Minibatch, RolloutBuffer
from rljob.data.transfers import upload
from rljob.spec import algorithms as spec


class _Trained(NamedTuple):
    """What one minibatch showed."""

    policy_loss: Tensor
    value_loss: Tensor
    entropy: Tensor
    gradient_norm: Tensor
    log_ratios: Tensor
    weights: Tensor


class ClippedLearning(PolicyGradientLearning):
    """What PPO and APPO share.

    Each update is one minibatch. The metrics are means over the last round's last epoch.
    """

    metrics = (*PolicyGradientLearning.metrics, "clip_fraction")
    settings: spec.Ppo | spec.Appo

    def __init__(self, network: ActorCritic, settings: spec.Ppo | spec.Appo) -> None:
        super().__init__(network, settings)
        self._graphed = Graphed(self._step)
        self._round: Iterator[Update] | None = None
        self._has_reported = False

    @property
    @abstractmethod
    def has_round(self) -> bool:
        """Whether the steps of another round are waiting."""

    @abstractmethod
    def take_round(self, budget_spent: float) -> tuple[RolloutBuffer, np.ndarray]:
        """Those steps, and their learning rate."""

    @abstractmethod
    def value_errors(self, values: Tensor, batch: Minibatch) -> Tensor:
        """The critic's loss at each step, in the rewards' units."""

    @property
    def max_kl(self) -> float | None:
        """A round ends at a minibatch whose approximate KL is above this."""
        return None

    def ready(self) -> bool:
        return bool(self._round) or self.has_round

    def update(self, budget_spent: float) -> Update | None:
        if not self.ready():
            return None
        if self._round is None:
            self._round = self._train(*self.take_round(budget_spent))
        return next(self._round)

    def _train(self, buffer: RolloutBuffer, rate: np.ndarray) -> Iterator[Update]:
        """Ends the round before its last `Update`, so that `ready` is false from then on."""
        last = Update(0)
        if buffer.minibatches:
            valid = buffer.valid.flatten().expand(3, -1)
            series = torch.stack([buffer.targets, buffer.unroll.reward, buffer.unroll.terminated])
            counts, means, variances = moments(series.flatten(1), valid)
            self.network.value.follow(means[0], variances[0])
            outcomes = Moments(counts[1:], means[1:], variances[1:])
            steps = buffer.minibatches * self.settings.batch_size
            last = yield from self._epochs(
                buffer, self.decayed(upload(rate, self.device), outcomes, steps)
            )
        self._round = None
        yield last

    def _epochs(self, buffer: RolloutBuffer, rate: Tensor) -> Generator[Update, None, Update]:
        recent: deque[_Trained] = deque(maxlen=buffer.minibatches)
        epochs = self.settings.epochs
        assert epochs, "planning fills it in"
        left = epochs * buffer.minibatches
        # The KL stop reads a value before each step, which a graph cannot do.
        step = self._step if self.max_kl else self._graphed
        last_steps = 0
        for minibatch, steps in buffer.epochs(epochs):
            if (trained := step(minibatch, rate)) is None:
                break
            recent.append(trained)
            # A learner with fewer steps than the others still takes part in their update.
            steps, left = max(1, steps), left - 1
            if left:
                # A run's first row of progress comes before its first round ends.
                yield Update(steps, {} if self._has_reported else self._metrics(buffer, recent))
            else:
                last_steps = steps
        return Update(last_steps, self._metrics(buffer, recent))

    def _step(self, batch: Minibatch, learning_rate: Tensor) -> _Trained | None:
        """Returns None, and takes no step, if the policy has moved too far."""
        settings, weights, scale = self.settings, batch.policy_weights, self.network.value.scale
        features, values = self.network.evaluate(batch.inputs)
        policy = self.network.policy(features, batch.inputs.action_mask)
        log_ratios = (policy.log_prob(batch.action) - batch.log_prob).clamp(max=MAX_LOG_RATIO)
        if self.max_kl:
            divergence = average(diagnostics.approximate_kl(log_ratios.detach(), weights))
            if divergence > self.max_kl:
                return None

        surrogate = clipped_surrogate(log_ratios, batch.advantages, settings.clip_ratio)
        policy_loss = (surrogate * weights).sum()
        errors = self.value_errors(values, batch)
        value_loss = (errors * (batch.value_weights / scale.square())).sum()
        with torch.set_grad_enabled(self._rewards_entropy):
            entropy = (policy.entropy() * weights).sum()
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy
        norm = self.descend(loss, learning_rate)
        losses = (policy_loss.detach(), value_loss.detach(), entropy.detach())
        return _Trained(*losses, norm, log_ratios.detach(), weights)

    @property
    def _rewards_entropy(self) -> bool:
        return "entropy_weight" in self.scheduled_settings or self.settings.entropy_weight > 0

    def _metrics(
        self, buffer: RolloutBuffer, recent: Sequence[_Trained]
    ) -> dict[str, SupportsFloat]:
        if not recent:
            return {}
        self._has_reported = True
        *scalars, log_ratios, weights = map(torch.stack, zip(*recent, strict=True))
        weights /= len(recent)
        clipped = diagnostics.clip_fraction(log_ratios, weights, self.settings.clip_ratio)
        return {
            **dict(zip(self.metrics, torch.stack(scalars).mean(1), strict=False)),
            **self.diagnostics(log_ratios, weights, buffer.values, buffer.targets, buffer.valid),
            "clip_fraction": clipped,
        }
