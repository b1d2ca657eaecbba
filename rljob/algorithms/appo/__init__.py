"""APPO: IMPALA's pipeline with PPO's clipped ratio (Schulman et al. 2017)."""

from rljob.algorithms.actor_critic import ActorCriticAlgorithm
from rljob.algorithms.appo.learning import AppoLearning

_BATCHES_PER_UNROLL = 2


class Appo(ActorCriticAlgorithm):
    learning = AppoLearning

    def lanes_per_actor(self) -> int:
        return _BATCHES_PER_UNROLL * super().lanes_per_actor()


ALGORITHM = Appo
