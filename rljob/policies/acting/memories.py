"""Carrying each episode's memory from one step to the next, whichever others share its batch."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np
import optree

from rljob.connectors import Inputs, Memory, Outputs
from rljob.connectors.observations import AddPreviousAction, RememberState, StackFrames
from rljob.connectors.pipelines import FORGETFUL, AgentPipeline
from rljob.policies.acting.batching import join_inputs
from rljob.spaces import Tree

Network = Callable[[Inputs, bool], Outputs]
Override = Callable[[Outputs], Outputs]


@dataclass(slots=True)
class Episode:
    past: Any = None
    """In the form that its `Memories` keep, or None before the first step."""


class Memories:
    """A connector's memory may have any form, so each episode goes through them alone."""

    def __init__(self, pipeline: AgentPipeline, network: Network) -> None:
        self._pipeline, self._network = pipeline, network

    def act(
        self, episodes: Sequence[Episode], observation: Tree, rewards: np.ndarray, explore: bool
    ) -> Outputs:
        """Takes each episode a step further, through the connectors and the network."""
        pasts = [each.past or Past() for each in episodes]
        inputs = connect_apart(self._pipeline, pasts, _inputs(episodes, observation, rewards))
        outputs = self._network(inputs, explore)
        remember_apart(self._pipeline, pasts, outputs)
        for episode, past in zip(episodes, pasts, strict=True):
            episode.past = past
        return outputs

    def peek(self, episodes: Sequence[Episode], observation: Tree, rewards: np.ndarray) -> Inputs:
        """What `act` would give the network. The episodes stay as they are."""
        pasts = [copy.deepcopy(each.past) or Past() for each in episodes]
        return connect_apart(self._pipeline, pasts, _inputs(episodes, observation, rewards))

    def override(self, episode: Episode, change: Override) -> None:
        """Changes what an episode that has begun remembers of the network's last outputs."""
        episode.past.override(change)


def memories_of(pipeline: AgentPipeline, network: Network) -> Memories:
    return (_InRows if is_kept_in_rows(pipeline) else Memories)(pipeline, network)


def is_kept_in_rows(pipeline: AgentPipeline) -> bool:
    """If so, no connector remembers the network's `extras`."""
    known = (*FORGETFUL, AddPreviousAction, RememberState, StackFrames)
    return all(type(each) in known for each in pipeline.connectors)


class _InRows(Memories):
    """The built-in connectors remember a row for each lane, so episodes pass them as one batch.

    An episode's past is its row of the frame stacks, the last action and the recurrent state.
    """

    def __init__(self, pipeline: AgentPipeline, network: Network) -> None:
        super().__init__(pipeline, network)
        self._stacks = [
            i for i, each in enumerate(pipeline.connectors) if type(each) is StackFrames
        ]
        self._structure: Any = None

    def act(
        self, episodes: Sequence[Episode], observation: Tree, rewards: np.ndarray, explore: bool
    ) -> Outputs:
        memory = self._memory_of([each.past for each in episodes])
        inputs = _inputs(episodes, observation, rewards)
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

    def peek(self, episodes: Sequence[Episode], observation: Tree, rewards: np.ndarray) -> Inputs:
        memory = self._memory_of(copy.deepcopy([each.past for each in episodes]))
        return self._pipeline(_inputs(episodes, observation, rewards), memory)

    def _memory_of(self, pasts: list[Any]) -> Memory:
        memory = Memory()
        if (example := next(filter(None, pasts), None)) is not None:
            stacks, action, state = self._structure.unflatten(_joined(pasts, example))
            memory.update(stacks)
            self._pipeline.remember(Outputs(action, state), memory)
        return memory

    def override(self, episode: Episode, change: Override) -> None:
        stacks, action, state = self._structure.unflatten(episode.past)
        episode.past = optree.tree_leaves((stacks, change(Outputs(action, state)).action, state))


def _inputs(episodes: Sequence[Episode], observation: Tree, rewards: np.ndarray) -> Inputs:
    first = np.array([each.past is None for each in episodes])
    return Inputs(observation, rewards * ~first, first, np.ones(len(first), bool))


def _joined(pasts: list[Any], example: list[np.ndarray]) -> list[np.ndarray]:
    """The connectors reset the rows of episodes that begin, so any row may stand in for those."""
    if len(pasts) == 1:
        return example
    return list(map(np.concatenate, zip(*[past or example for past in pasts], strict=True)))


@dataclass
class Past:
    """What the connectors remember of one lane, which need not step with any other."""

    memory: Memory = field(default_factory=Memory)
    last: Outputs | None = None
    """Until the connectors have been told of them, which is at the lane's next step."""

    def override(self, change: Override) -> None:
        self.last = self.last and change(self.last)


def connect_apart(
    pipeline: AgentPipeline, pasts: Iterable[Past], inputs: Inputs, learn: bool = False
) -> Inputs:
    """Takes a past for each row, and reads them only if the pipeline has a memory."""
    if not pipeline.has_memory:
        return pipeline(inputs, Memory(), learn=learn)
    each = []
    for row, past in enumerate(pasts):
        if past.last is not None:
            pipeline.remember(past.last, past.memory)
        past.last, own = None, optree.tree_map(itemgetter([row]), inputs)
        each.append(pipeline(own, past.memory, learn=learn))
    return join_inputs(each)


def remember_apart(pipeline: AgentPipeline, pasts: Iterable[Past], outputs: Outputs) -> None:
    """Each gets a copy of its row. With a view, one idle episode would keep its whole batch."""
    for row, past in enumerate(pasts if pipeline.has_memory else ()):
        past.last = optree.tree_map(itemgetter([row]), outputs._replace(extras={**outputs.extras}))
