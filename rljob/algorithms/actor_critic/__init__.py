"""What PPO, IMPALA and APPO share."""

from typing import ClassVar

from rljob.algorithms.actor_critic.acting import SampledActing
from rljob.algorithms.actor_critic.network import ActorCritic
from rljob.algorithms.base import Algorithm
from rljob.networks import NetworkSpec


class ActorCriticAlgorithm(Algorithm):
    acting = SampledActing
    central_critic = privileged_critic = _points = True
    _critic_warmup_updates: ClassVar[int] = 200
    _batches_per_unroll: ClassVar[int] = 1

    def make_network(self, spec: NetworkSpec) -> ActorCritic:
        return ActorCritic(spec)

    def lanes_per_actor(self) -> int:
        return self._batches_per_unroll * super().lanes_per_actor()
