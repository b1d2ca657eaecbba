"""R2D2 (Kapturowski et al. 2019)."""

from rljob.algorithms.base import Algorithm
from rljob.algorithms.qlearning.acting import EpsilonGreedyActing
from rljob.algorithms.qlearning.network import DuellingNetwork
from rljob.algorithms.r2d2.learning import R2d2Learning
from rljob.networks import ModelDefaults, NetworkSpec
from rljob.spec.agents import Core


class R2d2(Algorithm):
    acting = EpsilonGreedyActing
    learning = R2d2Learning
    model_defaults = ModelDefaults((128,), "relu", Core(type="lstm", size=64))
    replays = True

    def make_network(self, spec: NetworkSpec) -> DuellingNetwork:
        return DuellingNetwork(spec)

    def lanes_per_actor(self) -> int:
        return 16


ALGORITHM = R2d2
