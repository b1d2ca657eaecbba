"""PPO (Schulman et al. 2017)."""

from rljob.algorithms.actor_critic import ActorCriticAlgorithm
from rljob.algorithms.actor_critic.network import ActorCritic
from rljob.algorithms.actor_critic.rollout_buffer import Minibatch
from rljob.algorithms.ppo.learning import PpoLearning, Prediction

__all__ = ["ActorCritic", "Minibatch", "Ppo", "PpoLearning", "Prediction"]

_STEPS_PER_ROUND = 2048


class Ppo(ActorCriticAlgorithm):
    """The base of what `algorithm.ppo.subclass` names."""

    learning = PpoLearning
    _critic_warmup_updates = 400

    def lanes_per_actor(self) -> int:
        steps = max(_STEPS_PER_ROUND, self.settings.batch_size)
        return max(1, int(steps // self.settings.unroll_length))
