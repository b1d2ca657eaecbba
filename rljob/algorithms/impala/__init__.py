"""IMPALA (Espeholt et al. 2018)."""

from typing import ClassVar

from rljob.algorithms.base import Algorithm, Learning
from rljob.algorithms.impala.acting import SampledActing
from rljob.algorithms.impala.learning import ImpalaLearning
from rljob.algorithms.impala.network import ActorCritic
from rljob.networks import NetworkSpec


class Impala(Algorithm):
    acting = SampledActing
    learning: ClassVar[type[Learning]] = ImpalaLearning
    central_critic = True
    _critic_warmup_updates = 200
    # A small network's forward pass costs hardly more for several times the lanes.
    batches_per_unroll = 4

    def make_network(self, spec: NetworkSpec) -> ActorCritic:
        return ActorCritic(spec)

    def lanes_per_actor(self) -> int:
        return self.batches_per_unroll * super().lanes_per_actor()


ALGORITHM = Impala
