"""What SAC, XQC and DDPPO share."""

import re
from typing import Any, ClassVar

from gymnasium import Space
from gymnasium.spaces import Box
from torch import Tensor

from rljob import spaces
from rljob.algorithms.base import Algorithm
from rljob.algorithms.soft.acting import SquashedActing
from rljob.algorithms.soft.network import SoftActorCritic, SoftNetwork
from rljob.connectors.actions import is_bounded
from rljob.errors import InputError
from rljob.networks import ModelDefaults, NetworkSpec
from rljob.replay.buffer import most_lanes


class SoftAlgorithm(Algorithm):
    acting = SquashedActing
    model_defaults = ModelDefaults((128, 128), "relu")
    replays = double_precision = privileged_critic = True
    _critic_warmup_updates: ClassVar[int | None] = 3000

    def check_actions(self, space: Space) -> None:
        name = type(self).__name__.lower()
        for part in spaces.parts(space):
            if not isinstance(part, Box):
                is_hybrid = any(isinstance(each, Box) for each in spaces.parts(space))
                raise InputError(
                    f"{name} needs continuous actions, but the action space has {part}: "
                    f"use {'ppo or appo, which take both kinds' if is_hybrid else 'dqn or ppo'}"
                )
            if not is_bounded(part).all():
                raise InputError(
                    f"{name} squashes actions into their bounds, but {part} has none: "
                    "give the action space finite bounds, or use appo"
                )

    def make_network(self, spec: NetworkSpec) -> SoftNetwork:
        self._refuse_memory(spec, "add the connector StackFrames, or use appo")
        return SoftActorCritic(spec, self.settings.temperature)

    def _adopt(self, network: SoftActorCritic, pretrained: Any) -> None:
        if not pretrained.spec.model.tanh_mean:
            name = type(self).__name__.lower()
            raise InputError(f"{name} can start only from a policy with model.tanhMean")
        network.adopt(pretrained.backbone.torso, pretrained.policy)

    def _portable_name(self, name: str) -> str:
        return re.sub(r"^policy\.(torso|encoder)", "backbone.torso", name)

    def _portable(self, network: Any) -> dict[str, Tensor]:
        """The first half of the outputs is the mean, which is all that an `ActionHead` gives."""
        found = super()._portable(network)
        for kind, other in (("weight", "deviations.weight"), ("bias", "log_deviations.0")):
            if (name := f"policy.outputs.{kind}") in found:
                found[name], found[f"policy.{other}"] = found[name].chunk(2)
        return found

    def most_lanes(self, settings: Any) -> int:
        return most_lanes(settings.capacity, settings.unroll_length, 1)

    def lanes_per_actor(self) -> int:
        return 4
