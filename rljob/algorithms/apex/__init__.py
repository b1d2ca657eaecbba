"""Ape-X (Horgan et al. 2018)."""

from rljob.algorithms.apex.learning import ApexLearning
from rljob.algorithms.base import Algorithm
from rljob.algorithms.qlearning.acting import EpsilonGreedyActing
from rljob.algorithms.qlearning.network import DuellingNetwork
from rljob.errors import InputError
from rljob.networks import ModelDefaults, NetworkSpec
from rljob.replay.buffer import most_lanes
from rljob.spec import algorithms as spec


class Apex(Algorithm):
    acting = EpsilonGreedyActing
    learning = ApexLearning
    model_defaults = ModelDefaults((128, 128), "relu")
    replays = double_precision = True

    def make_network(self, spec: NetworkSpec) -> DuellingNetwork:
        network = DuellingNetwork(spec)
        if network.backbone.core:
            raise InputError("apex replays single steps, so model.core must be none: use r2d2")
        return network

    def most_lanes(self, settings: spec.Apex) -> int:
        steps = settings.return_steps
        return most_lanes(settings.capacity, settings.unroll_length, steps)

    def lanes_per_actor(self) -> int:
        return 16


ALGORITHM = Apex
