from typing import SupportsFloat

from torch import Tensor

from rljob.algorithms.appo.losses import clipped_surrogate
from rljob.algorithms.diagnostics import Deferred, clip_fraction
from rljob.algorithms.impala.learning import ImpalaLearning
from rljob.algorithms.impala.network import ActorCritic
from rljob.spec import algorithms as spec


class AppoLearning(ImpalaLearning):
    metrics = (*ImpalaLearning.metrics, "clip_fraction")
    settings: spec.Appo

    def __init__(self, network: ActorCritic, settings: spec.Appo) -> None:
        super().__init__(network, settings, settings.epochs)

    def policy_loss(self, log_ratios: Tensor, advantages: Tensor) -> Tensor:
        return clipped_surrogate(log_ratios, advantages, self.settings.clip_ratio)

    def diagnostics(
        self, log_ratios: Tensor, weights: Tensor, values: Tensor, targets: Tensor, valid: Tensor
    ) -> dict[str, SupportsFloat]:
        clipped = Deferred(clip_fraction, log_ratios, weights, self.settings.clip_ratio)
        shared = super().diagnostics(log_ratios, weights, values, targets, valid)
        return shared | {"clip_fraction": clipped}
