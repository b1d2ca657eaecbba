"""What DQN, Ape-X and R2D2 share."""

from typing import ClassVar

from rljob.algorithms.base import Acting, Algorithm
from rljob.algorithms.qlearning.acting import EpsilonGreedyActing
from rljob.networks import ModelDefaults
from rljob.replay.buffer import most_lanes
from rljob.spec import algorithms as spec


class QAlgorithm(Algorithm):
    acting: ClassVar[type[Acting]] = EpsilonGreedyActing
    model_defaults = ModelDefaults((128, 128), "relu")
    replays = double_precision = _points = True

    def most_lanes(self, settings: spec.QLearning) -> int:
        assert settings.unroll_length is not None, "planning sets it"
        steps = settings.completed(small_mlp=False).return_steps
        return most_lanes(settings.capacity, settings.unroll_length, steps)

    def lanes_per_actor(self) -> int:
        return 16
