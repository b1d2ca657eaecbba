"""DQN (Mnih et al. 2015), with the extensions that Ape-X has as settings."""

from rljob.algorithms.dqn.acting import ScheduledActing
from rljob.algorithms.dqn.learning import DqnLearning
from rljob.algorithms.dqn.network import ScheduledNetwork
from rljob.algorithms.qlearning import QAlgorithm
from rljob.algorithms.qlearning.learning import Errors
from rljob.networks import NetworkSpec

__all__ = ["Dqn", "DqnLearning", "Errors", "ScheduledNetwork"]


class Dqn(QAlgorithm):
    """The base of what `algorithm.dqn.subclass` names."""

    acting = ScheduledActing
    learning = DqnLearning

    def make_network(self, spec: NetworkSpec) -> ScheduledNetwork:
        self._refuse_memory(spec, "use r2d2")
        return ScheduledNetwork(spec, self.settings.duelling, self.settings.epsilon)
