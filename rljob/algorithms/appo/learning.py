from collections.abc import Hashable, Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from rljob.algorithms.impala.learning import ImpalaLearning, predict, vtrace_of
from rljob.algorithms.impala.losses import Moments
from rljob.algorithms.impala.network import ActorCritic
from rljob.algorithms.ppo.epochs import ClippedLearning
from rljob.algorithms.ppo.rollout_buffer import Estimates, Minibatch, RolloutBuffer
from rljob.data.batches import WaitingLanes
from rljob.data.unroll import Unroll
from rljob.spec import algorithms as spec

_PATIENT_EPOCHS = 4


class AppoLearning(ClippedLearning):
    """A round is the lanes that have arrived, as soon as they fill a batch."""

    stored_names: ClassVar[Mapping[str, str]] = ImpalaLearning.stored_names
    settings: spec.Appo

    def __init__(self, network: ActorCritic, settings: spec.Appo) -> None:
        super().__init__(network, settings)
        self._waiting = WaitingLanes(settings)
        self._length = settings.unroll_length if network.backbone.core else 1

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self._waiting.add(unroll)

    @property
    def has_round(self) -> bool:
        return self._waiting.ready

    def take_round(self, budget_spent: float) -> tuple[RolloutBuffer, np.ndarray]:
        steps, rate = self._waiting.take(), self.learning_rate(budget_spent)
        return RolloutBuffer(steps, self._estimate, self._length, self.settings, self.device), rate

    def decayed(self, rate: Tensor, outcomes: Moments, new_steps: float) -> Tensor:
        """More epochs follow the critic's errors further, so the rate falls sooner."""
        pace = max(1, (self.settings.epochs or 0) / _PATIENT_EPOCHS)
        return super().decayed(rate, outcomes, pace * new_steps)

    def value_errors(self, values: Tensor, batch: Minibatch) -> Tensor:
        return (values - batch.targets).square() / 2

    def _estimate(self, unroll: Unroll, at_once: int) -> Estimates:
        """V-trace corrects for the actors' lag alone, and not for what the epochs then change.

        Training raises the ratios of the steps that were lucky. Weighted by those, noise would look
        like a reward for every step, and the policy would learn to keep its episodes going.
        """
        width = max(1, at_once // len(unroll.first))
        parts = (unroll.select(slice(at, at + width)) for at in range(0, unroll.lanes, width))
        predicted = zip(*(predict(self.network, part)[1:] for part in parts), strict=True)
        log_ratios, values = (torch.cat(each, 1) for each in predicted)
        targets, advantages = vtrace_of(unroll, values, log_ratios, self.settings)
        return Estimates(values[:-1], targets, advantages, unroll.state)
