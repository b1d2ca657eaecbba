"""Connectors in a row."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Dict

from rljob import spaces
from rljob.connectors.actions import ClipActions, DecodeActions, NormalizeActions
from rljob.connectors.arrays import cast, library
from rljob.connectors.base import ActionConnector, AgentConnector, Context, Inputs, Outputs
from rljob.connectors.observations import (
    AddPreviousAction,
    ClipRewards,
    EncodeObservations,
    FlattenObservations,
    MapObservations,
    MaskAbsentEntities,
    RememberState,
    StackFrames,
)
from rljob.connectors.registry import build, name_of
from rljob.connectors.running import NormalizeObservations, Scaling
from rljob.errors import InputError
from rljob.spaces import Tree

ACTION_MASK = "action_mask"

FORGETFUL = (
    ClipRewards,
    EncodeObservations,
    FlattenObservations,
    MapObservations,
    MaskAbsentEntities,
    NormalizeObservations,
)

TRACEABLE = (
    AddPreviousAction,
    ClipRewards,
    EncodeObservations,
    FlattenObservations,
    MaskAbsentEntities,
    NormalizeObservations,
    RememberState,
    StackFrames,
    ClipActions,
    DecodeActions,
    NormalizeActions,
)
"""These take tensors as well as arrays. A subclass of one may not."""

ConnectorSpec = tuple[str, dict[str, Any]]


class Memory(defaultdict[int, dict[str, Any]]):
    """The connectors' per-episode state for one batch of lanes. It is never saved."""

    def __init__(self) -> None:
        super().__init__(dict)


class AgentPipeline:
    """The connectors from an environment's observations to the network's inputs.

    `specs` are pairs of a connector's name and its parameters, as `to_specs` gives them.
    """

    def __init__(self, specs: Iterable[ConnectorSpec], context: Context) -> None:
        self.masked = _has_mask(context)
        self.observation_space: Space = context.observation_space
        if self.masked:
            self.observation_space = spaces.from_tree(unmasked(spaces.as_tree(context[0])))
        self.connectors: list[AgentConnector] = []
        for name, parameters in specs:
            context = context._replace(observation_space=self.observation_space)
            self.connectors.append(build(AgentConnector, name, parameters, context))  # type: ignore[type-abstract]
            self.observation_space = self.connectors[-1].observation_space
        self.has_memory: bool = any(type(each) not in FORGETFUL for each in self.connectors)
        """Whether a result may depend on earlier steps of the episode."""

    def __call__(self, inputs: Inputs, memory: Memory, *, learn: bool = False) -> Inputs:
        """Takes and gives arrays [B, ...]. With `learn`, the connectors also gather statistics."""
        if self.masked:
            inputs = with_mask_apart(inputs)
        for index, connector in enumerate(self.connectors):
            if learn:
                connector.observe(inputs)
            inputs = connector(inputs, memory[index])
            if not isinstance(inputs, Inputs):
                raise InputError(
                    f"the connector {name_of(connector)} must return Inputs, such as "
                    f"inputs._replace(observation=...), not {type(inputs).__name__}"
                )
        return inputs

    def remember(self, outputs: Outputs, memory: Memory) -> None:
        """Call it after each step with what the network gave, for the next step to use."""
        for index, connector in enumerate(self.connectors):
            connector.remember(outputs, memory[index])

    def to_specs(self) -> list[ConnectorSpec]:
        """Each connector's name and parameters, from which the pipeline can be built again."""
        return [(name_of(connector), connector.parameters) for connector in self.connectors]

    def stacked_frames(self) -> Tree:
        """For each part of the result, the length of its frame stack, or 1 if it has none."""
        for connector in reversed(self.connectors):
            if isinstance(connector, StackFrames):
                return connector.depths
            if not connector.keeps_frames:
                break
        return optree.tree_map(lambda _: 1, spaces.as_tree(self.observation_space))

    def left_to_network(self) -> Scaling | None:
        """How the network is to standardise observations, if a connector says so."""
        normalizing = (each for each in self.connectors if isinstance(each, NormalizeObservations))
        return next(filter(None, (each.left_to_network for each in normalizing)), None)

    def statistics(self) -> dict[str, np.ndarray]:
        """What the connectors have learned, each name after its position, as in `0/mean`."""
        return _joined(connector.statistics() for connector in self.connectors)

    def load_statistics(self, statistics: Mapping[str, np.ndarray]) -> None:
        """Takes what `statistics` gave."""
        for index, connector in enumerate(self.connectors):
            connector.load_statistics(below(statistics, str(index)))

    def take_observed(self) -> dict[str, np.ndarray]:
        """A summary of what the connectors saw while learning, since the last call."""
        return _joined(connector.take_observed() for connector in self.connectors)

    def merge_statistics(self, observed: Mapping[str, np.ndarray]) -> None:
        """Adds another pipeline's `take_observed` to the statistics."""
        for index, connector in enumerate(self.connectors):
            connector.merge_statistics(below(observed, str(index)))


class ActionPipeline:
    """The connectors from the network's actions to the environment's."""

    def __init__(self, specs: Iterable[ConnectorSpec], context: Context) -> None:
        self.connectors = [build(ActionConnector, *spec, context) for spec in specs]  # type: ignore[type-abstract]

    def __call__(self, actions: Tree) -> Tree:
        """Takes a tree of arrays [B, ...] in the model's units, and gives the environment's."""
        for connector in self.connectors:
            actions = connector(actions)
        return actions

    def invert(self, actions: Tree) -> Tree:
        """Takes actions [B, ...] that the environment executed back to the model's units."""
        for connector in reversed(self.connectors):
            actions = connector.invert(actions)
        return actions

    def to_specs(self) -> list[ConnectorSpec]:
        """Each connector's name and parameters, from which the pipeline can be built again."""
        return [(name_of(connector), connector.parameters) for connector in self.connectors]


def below(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """The arrays whose names start with `prefix/`, without it."""
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def _joined(each: Iterable[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {f"{i}/{name}": array for i, own in enumerate(each) for name, array in own.items()}


def _has_mask(context: Context) -> bool:
    space = context.observation_space
    if not (isinstance(space, Dict) and ACTION_MASK in space.spaces):
        return False
    masks, wanted = spaces.parts(space[ACTION_MASK]), spaces.mask_size(context.action_space)
    if not all(mask.shape for mask in masks) or sum(np.prod(m.shape) for m in masks) != wanted:
        raise InputError(
            f"the observation's {ACTION_MASK} is {space[ACTION_MASK]}, "
            f"but the action space has {wanted} discrete choices"
        )
    return True


def with_mask_apart(inputs: Inputs) -> Inputs:
    leaves = optree.tree_leaves(inputs.observation[ACTION_MASK])
    masks = [cast(leaf.reshape(leaf.shape[0], -1), bool) for leaf in leaves]
    mask = masks[0] if len(masks) == 1 else library(masks[0]).concatenate(masks, 1)
    return inputs._replace(observation=unmasked(inputs.observation), action_mask=mask)


def unmasked(observation: dict[str, Any]) -> dict[str, Any]:
    """Where the mask is the whole observation, the network sees it too."""
    return {key: part for key, part in observation.items() if key != ACTION_MASK} or observation
