"""Soft actor-critic (Haarnoja et al. 2018)."""

from rljob.algorithms.sac.learning import SacLearning
from rljob.algorithms.soft import SoftAlgorithm
from rljob.algorithms.soft.joint import Losses
from rljob.algorithms.soft.learning import Transitions
from rljob.algorithms.soft.network import SoftActorCritic

__all__ = ["Losses", "Sac", "SacLearning", "SoftActorCritic", "Transitions"]


class Sac(SoftAlgorithm):
    """The base of what `algorithm.sac.subclass` names."""

    learning = SacLearning
