"""Implicit Q-learning (Kostrikov et al. 2022)."""

from typing import ClassVar

from rljob.algorithms.actor_critic.acting import SampledActing
from rljob.algorithms.iql.learning import IqlLearning
from rljob.algorithms.iql.network import IqlNetwork
from rljob.algorithms.offline import OfflineAlgorithm
from rljob.errors import InputError
from rljob.networks import NetworkSpec


class _Acting(SampledActing):
    unused: ClassVar[tuple[str, ...]] = ("critics",)


class Iql(OfflineAlgorithm):
    acting = _Acting
    learning = IqlLearning

    def make_network(self, spec: NetworkSpec) -> IqlNetwork:
        if spec.model.recurrent:
            raise InputError(
                "iql values single steps, so model.core must be none: "
                "add the connector StackFrames, or use bc"
            )
        return IqlNetwork(spec)


ALGORITHM = Iql
