"""Behaviour cloning (Pomerleau 1988)."""

from typing import ClassVar

from rljob.algorithms.base import Algorithm, Learning
from rljob.algorithms.bc.learning import BcLearning
from rljob.algorithms.bc.network import PolicyNetwork
from rljob.algorithms.impala.acting import SampledActing
from rljob.networks import ModelDefaults, NetworkSpec

_EVALUATED_AT_ONCE = 16


class Bc(Algorithm):
    acting = SampledActing
    learning: ClassVar[type[Learning]] = BcLearning
    model_defaults = ModelDefaults((128, 128), "relu")

    def make_network(self, spec: NetworkSpec) -> PolicyNetwork:
        return PolicyNetwork(spec)

    def lanes_per_actor(self) -> int:
        return _EVALUATED_AT_ONCE


ALGORITHM = Bc
