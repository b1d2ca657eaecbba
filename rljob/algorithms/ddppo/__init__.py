"""DDPPO (Li et al. 2022): soft actor-critic that back-propagates through a world model."""

from gymnasium.spaces import Box

from rljob import spaces
from rljob.algorithms.ddppo.learning import DdppoLearning
from rljob.algorithms.soft import SoftAlgorithm
from rljob.algorithms.soft.network import SoftNetwork
from rljob.errors import InputError
from rljob.networks import NetworkSpec
from rljob.networks.torsos import picture_parts


class Ddppo(SoftAlgorithm):
    learning = DdppoLearning
    # Its world model computes in single precision.
    double_precision = False

    def make_network(self, spec: NetworkSpec) -> SoftNetwork:
        parts = spaces.parts(spec.observation_space)
        if any(map(spaces.is_pixels, parts)) or picture_parts(spec.model.torso, parts):
            raise InputError(
                "ddppo's world model predicts vectors, not pixels, and the observations are "
                f"{spec.observation_space}: use sac"
            )
        if not all(type(part) is Box for part in parts):
            raise InputError(
                "ddppo differentiates through observations, so each part must be a Box, unlike "
                f"in {spec.observation_space}: use sac"
            )
        return super().make_network(spec)
