"""The two kinds of connector, and what passes through them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from rljob import spaces
from rljob.spaces import Tree


class Context(NamedTuple):
    """What a connector is built from, beside its parameters."""

    observation_space: Space
    """As the connectors before this one leave it."""
    action_space: Space
    """The environment's own."""


class Inputs(NamedTuple):
    """What a network acts on. Every array has one entry per lane: an agent in an environment."""

    observation: Tree
    """Nested as its space is."""
    reward: Any
    """The reward that came with the observation."""
    first: Any
    """The observation begins an episode."""
    valid: Any
    """The lane's action will be used. Other lanes are only filler."""
    action_mask: Any = None
    """[B, choices], which is True for each discrete choice that is allowed, or None."""
    previous_action: Tree = None
    """In the model's units, and zeros at an episode's start. None stands for zeros."""
    state: Any = None
    """The recurrent state. None stands for zeros."""


class Outputs(NamedTuple):
    """What a network gives for its `Inputs`. Every array has one entry per lane."""

    action: Tree
    """In the model's units: choices count from 0, and a bounded Box spans -1 to 1."""
    state: Any = None
    """The recurrent state, which comes back with the next `Inputs`."""
    extras: Mapping[str, Any] = {}
    """Recorded for the learner, such as `log_prob`."""


def model_action_space(action_space: Space) -> Space:
    """The shapes and types of actions in the model's units."""

    def convert(part: Any) -> Space:
        if isinstance(part, Discrete):
            return Discrete(int(part.n))
        if isinstance(part, MultiDiscrete):
            return MultiDiscrete(part.nvec)
        return part if isinstance(part, MultiBinary) else Box(-np.inf, np.inf, part.shape)

    return spaces.map_parts(convert, action_space)


class Connector:
    def __init__(self, context: Context) -> None:
        self.observation_space, self.action_space = context
        self.parameters: dict[str, Any] = {}
        """The keyword arguments that it was built with. A pipeline fills these in."""


class AgentConnector(Connector, ABC):
    """Changes a batch on its way to the network.

    One that changes the observations' space sets `self.observation_space` when it is built.
    """

    keeps_frames: ClassVar[bool] = False
    """It treats each frame of a stack alike at every step, so a frame can still be sent once."""

    @abstractmethod
    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        """`memory` is this connector's own for these lanes. Reset its rows at `inputs.first`."""

    def remember(self, outputs: Outputs, memory: dict[str, Any]) -> None:
        """Called with the network's outputs, which hold the action as it was executed."""
        return

    def statistics(self) -> dict[str, np.ndarray]:
        """What it has learned. This travels and is saved with the weights."""
        return {}

    def load_statistics(self, statistics: Mapping[str, np.ndarray]) -> None:
        """Takes what `statistics` gave, from the learner or from a saved policy."""
        return

    def observe(self, inputs: Inputs) -> None:
        """Called before `__call__`, on actors only, with data that it may learn from."""
        return

    def take_observed(self) -> dict[str, np.ndarray]:
        """A summary of what `observe` saw since the last call, shaped as `statistics` is."""
        return {}

    def merge_statistics(self, observed: Mapping[str, np.ndarray]) -> None:
        """Called on the learner with each actor's summary."""
        return


class ActionConnector(Connector, ABC):
    """Changes a batch of actions on its way to the environment."""

    @abstractmethod
    def __call__(self, actions: Tree) -> Tree:
        """Takes and gives a tree of arrays [B, ...]."""

    def invert(self, actions: Tree) -> Tree:
        """Takes actions that the environment executed one step back to the model's units."""
        return actions
