"""R2D2 (Kapturowski et al. 2019)."""

from typing import Any

from torch import Tensor

from rljob.algorithms.qlearning import QAlgorithm
from rljob.algorithms.qlearning.acting import EpsilonGreedyActing
from rljob.algorithms.qlearning.network import QNetwork
from rljob.algorithms.r2d2.learning import R2d2Learning
from rljob.algorithms.r2d2.losses import unscale
from rljob.connectors import Inputs
from rljob.networks import ModelDefaults, NetworkSpec
from rljob.replay.buffer import most_lanes
from rljob.spec.sections.agents import Core


class R2d2Acting(EpsilonGreedyActing):
    def value(self, inputs: Inputs) -> Tensor:
        return unscale(super().value(inputs))


class R2d2(QAlgorithm):
    acting = R2d2Acting
    learning = R2d2Learning
    model_defaults = ModelDefaults((128,), "relu", Core(type="lstm", size=64))

    def make_network(self, spec: NetworkSpec) -> QNetwork:
        return QNetwork(spec)

    def most_lanes(self, settings: Any) -> int:
        steps = settings.burn_in + settings.sequence_length + settings.return_steps
        return most_lanes(settings.capacity, settings.unroll_length, steps)
