"""Carrying each episode's memory from one step to the next, whichever others share its batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Protocol

import numpy as np
import optree

from rljob.connectors import Inputs, Memory, Outputs
from rljob.connectors.observations import AddPreviousAction, RememberState, StackFrames
from rljob.connectors.pipelines import FORGETFUL, AgentPipeline
from rljob.policies.batching import join_inputs, split_outputs
from rljob.spaces import Tree

Network = Callable[[Inputs, bool], Outputs]
Override = Callable[[Outputs], Outputs]


@dataclass(slots=True)
class Episode:
    past: Any = None
    """In the form that its `Memories` keep, or None before the first step."""


class Memories(Protocol):
    def act(
        self, episodes: Sequence[Episode], observation: Tree, rewards: np.ndarray, explore: bool
    ) -> Outputs:
        """Takes each episode a step further, through the connectors and the network."""

    def override(self, episode: Episode, change: Override) -> None:
        """Changes what an episode that has begun remembers of the network's last outputs."""


def memories_of(pipeline: AgentPipeline, network: Network) -> Memories:
    return (_InRows if is_kept_in_rows(pipeline) else _Apart)(pipeline, network)


def is_kept_in_rows(pipeline: AgentPipeline) -> bool:
    """If so, no connector remembers the network's `extras`."""
    known = (*FORGETFUL, AddPreviousAction, RememberState, StackFrames)
    return all(type(each) in known for each in pipeline.connectors)


class _InRows:
    """The built-in connectors remember a row for each lane, so episodes pass them as one batch.

    An episode's past is its row of the frame stacks, the last action and the recurrent state.
    """

    def __init__(self, pipeline: AgentPipeline, network: Network) -> None:
        self._pipeline, self._network = pipeline, network
        self._stacks = [
            i for i, each in enumerate(pipeline.connectors) if type(each) is StackFrames
        ]
        self._structure: Any = None

    def act(
        self, episodes: Sequence[Episode], observation: Tree, rewards: np.ndarray, explore: bool
    ) -> Outputs:
        memory, pasts = Memory(), [each.past for each in episodes]
        first = np.array([past is None for past in pasts])
        if (example := next(filter(None, pasts), None)) is not None:
            stacks, action, state = self._structure.unflatten(_joined(pasts, example))
            memory.update(stacks)
            self._pipeline.remember(Outputs(action, state), memory)
        inputs = Inputs(observation, rewards * ~first, first, np.ones(len(first), bool))
        outputs = self._network(self._pipeline(inputs, memory), explore)
        kept = ({index: memory[index] for index in self._stacks}, outputs.action, outputs.state)
        leaves, self._structure = optree.tree_flatten(kept)
        if len(episodes) == 1:
            episodes[0].past = leaves
            return outputs
        for row, episode in enumerate(episodes):
            # With a view, one idle episode would keep its whole batch in memory.
            episode.past = [leaf[row : row + 1].copy() for leaf in leaves]
        return outputs

    def override(self, episode: Episode, change: Override) -> None:
        stacks, action, state = self._structure.unflatten(episode.past)
        episode.past = optree.tree_leaves((stacks, change(Outputs(action, state)).action, state))


def _joined(pasts: list[Any], example: list[np.ndarray]) -> list[np.ndarray]:
    """The connectors reset the rows of episodes that begin, so any row may stand in for those."""
    if len(pasts) == 1:
        return example
    return list(map(np.concatenate, zip(*[past or example for past in pasts], strict=True)))


@dataclass
class _Past:
    memory: Memory = field(default_factory=Memory)
    last: Outputs | None = None


class _Apart:
    """Another connector's memory may have any form, so each episode goes through them alone."""

    def __init__(self, pipeline: AgentPipeline, network: Network) -> None:
        self._pipeline, self._network = pipeline, network

    def act(
        self, episodes: Sequence[Episode], observation: Tree, rewards: np.ndarray, explore: bool
    ) -> Outputs:
        pasts = [each.past or _Past() for each in episodes]
        each = [
            self._continue(past, optree.tree_map(itemgetter([lane]), observation), rewards[lane])
            for lane, past in enumerate(pasts)
        ]
        outputs = self._network(join_inputs(each), explore)
        # With views, one idle episode would keep its whole batch in memory.
        for episode, past, own in zip(episodes, pasts, split_outputs(outputs, each), strict=True):
            episode.past, past.last = past, optree.tree_map(np.copy, own)
        return outputs

    def override(self, episode: Episode, change: Override) -> None:
        episode.past.last = change(episode.past.last)

    def _continue(self, past: _Past, observation: Tree, reward: float) -> Inputs:
        first = past.last is None
        if past.last is not None:
            self._pipeline.remember(past.last, past.memory)
        flags = (np.full(1, first), np.ones(1, bool))
        inputs = Inputs(observation, np.full(1, reward * (not first)), *flags)
        return self._pipeline(inputs, past.memory)
