"""XQC (Palenicek et al. 2025): SAC with normalised networks and a categorical critic."""

from rljob.algorithms.soft import SoftAlgorithm
from rljob.algorithms.xqc.learning import XqcLearning
from rljob.algorithms.xqc.network import NormalizedActorCritic
from rljob.networks import NetworkSpec


class Xqc(SoftAlgorithm):
    learning = XqcLearning
    _critic_warmup_updates = None

    def make_network(self, spec: NetworkSpec) -> NormalizedActorCritic:
        self._refuse_memory(spec, "add the connector StackFrames, or use appo")
        return NormalizedActorCritic(spec, self.settings)
