from typing import Any, SupportsFloat

import numpy as np
import torch
from torch import Tensor

from rljob.algorithms.appo.losses import clipped_surrogate
from rljob.algorithms.diagnostics import Deferred, clip_fraction
from rljob.algorithms.impala.learning import ImpalaLearning
from rljob.algorithms.impala.network import ActorCritic
from rljob.data.transfers import upload
from rljob.data.unroll import Unroll
from rljob.spec import algorithms as spec


class AppoLearning(ImpalaLearning):
    metrics = (*ImpalaLearning.metrics, "clip_fraction")
    settings: spec.Appo

    def __init__(self, network: ActorCritic, settings: spec.Appo) -> None:
        super().__init__(network, settings, settings.epochs)
        self._first_log_ratios: list[Tensor] = []
        self._repeating = False

    def _train(self, batch: Unroll, learning_rate: np.ndarray) -> Any:
        """V-trace keeps each step's ratio from before it was trained on.

        Training raises the ratios of the steps that were lucky. Weighted by those, noise would look
        like a reward for every step, and the policy would learn to keep its episodes going.
        """
        if (lanes := self._batches.repeats) is not None:
            if not self._repeating:
                self._first_log_ratios, self._repeating = (
                    [torch.cat(self._first_log_ratios, 1)],
                    True,
                )
            first = self._first_log_ratios[0][:, upload(lanes, self.device)]
            return self.step(batch, learning_rate, first)
        if self._repeating or self._epochs == 1:
            self._first_log_ratios, self._repeating = [], False
        unknown = torch.full(batch.terminated.shape, torch.nan, device=self.device)
        scalars, steps = self.step(batch, learning_rate, unknown)
        self._first_log_ratios.append(steps[0])
        return scalars, steps

    def policy_loss(self, log_ratios: Tensor, advantages: Tensor) -> Tensor:
        return clipped_surrogate(log_ratios, advantages, self.settings.clip_ratio)

    def diagnostics(
        self, log_ratios: Tensor, weights: Tensor, values: Tensor, targets: Tensor, valid: Tensor
    ) -> dict[str, SupportsFloat]:
        clipped = Deferred(clip_fraction, log_ratios, weights, self.settings.clip_ratio)
        shared = super().diagnostics(log_ratios, weights, values, targets, valid)
        return shared | {"clip_fraction": clipped}
