"""IMPALA (Espeholt et al. 2018)."""

from rljob.algorithms.actor_critic import ActorCriticAlgorithm
from rljob.algorithms.impala.learning import ImpalaLearning

# A small network's forward pass costs hardly more for several times the lanes.
_BATCHES_PER_UNROLL = 4


class Impala(ActorCriticAlgorithm):
    learning = ImpalaLearning

    def lanes_per_actor(self) -> int:
        return _BATCHES_PER_UNROLL * super().lanes_per_actor()


ALGORITHM = Impala
