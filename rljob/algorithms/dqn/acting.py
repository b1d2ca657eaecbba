from torch import Tensor

from rljob.algorithms.dqn.network import ScheduledNetwork
from rljob.algorithms.qlearning.acting import EpsilonGreedyActing


class ScheduledActing(EpsilonGreedyActing):
    """ε-greedy, with the learner's current rate in every lane."""

    network: ScheduledNetwork
    _captured_settings = ()

    def epsilons(self, lanes: int) -> Tensor:
        return self.network.epsilon.repeat(lanes)
