"""R2D2 (Kapturowski et al. 2019)."""

from rljob.algorithms.base import Algorithm
from rljob.algorithms.qlearning.acting import EpsilonGreedyActing
from rljob.algorithms.qlearning.network import QNetwork
from rljob.algorithms.r2d2.learning import R2d2Learning
from rljob.networks import ModelDefaults, NetworkSpec
from rljob.replay.buffer import most_lanes
from rljob.spec import algorithms as spec
from rljob.spec.agents import Core


class R2d2(Algorithm):
    acting = EpsilonGreedyActing
    learning = R2d2Learning
    model_defaults = ModelDefaults((128,), "relu", Core(type="lstm", size=64))
    replays = double_precision = True

    def make_network(self, spec: NetworkSpec) -> QNetwork:
        return QNetwork(spec)

    def most_lanes(self, settings: spec.R2d2) -> int:
        steps = settings.burn_in + settings.sequence_length + settings.return_steps
        return most_lanes(settings.capacity, settings.unroll_length, steps)

    def lanes_per_actor(self) -> int:
        return 16


ALGORITHM = R2d2
