"""One policy's lanes in a batch: from the environments' steps to actions, and to an unroll."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np
import optree

from rljob import spaces
from rljob.connectors import Inputs, Memory, Outputs
from rljob.data.unroll import Unroll
from rljob.data.unroll_builder import ALL, UnrollBuilder
from rljob.data.unroll_spec import UnrollSpec
from rljob.envs.batched.base import Step
from rljob.policies.connectors import PolicyConnectors
from rljob.rollout.acts import Act
from rljob.spaces import Tree


class NotFinite(Exception):
    """A policy has made a value that is not finite. Holds its name, and which value it is."""


class Lanes(ABC):
    """Each step is a call of `ask`, then of `answer`, and then of `see` with its result."""

    builder: UnrollBuilder | None
    ignores_settings = False
    """Its steps may run under the settings that a simulator has made, which saves time."""

    def begin(self) -> None:
        """Comes before the steps of each unroll."""
        if self.builder:
            self.builder.begin()

    @abstractmethod
    def see(self, step: Step) -> None: ...

    @abstractmethod
    def ask(self) -> None: ...

    @abstractmethod
    def answer(self) -> Tree:
        """The environments' actions."""

    def abandon(self, lanes: np.ndarray) -> None:  # noqa: B027
        """Their simulators are lost. The step that is seen next may have no row for them."""

    def finish(self) -> Unroll | None:
        """Comes after the steps of each unroll."""
        return self.builder.take()[0] if self.builder else None


class LockstepLanes(Lanes):
    """They all have a row at every step. With an `unroll_spec`, they record and learn from it."""

    def __init__(self, act: Act, unroll_spec: UnrollSpec | None) -> None:
        self._act, self._policy, self._memory = act, act.policy, Memory()
        self.builder = UnrollBuilder(unroll_spec) if unroll_spec else None
        self._outputs: Outputs | None = None
        self._time = -1

    def see(self, step: Step) -> None:
        pipeline, builder = self._policy.agent_pipeline, self.builder
        if (outputs := self._outputs) is not None:
            if step.executed:
                outputs = self._policy.with_executed(outputs, step.executed)
                record_overrides(builder, self._time, outputs, step.executed)
            pipeline.remember(outputs, self._memory)
        self._time += 1
        self._inputs = pipeline(inputs_of(step), self._memory, learn=builder is not None)
        if builder:
            builder.put_inputs(self._inputs, step.terminated)

    def ask(self) -> None:
        self._pending = self._act(self._inputs, None)

    def answer(self) -> Tree:
        self._outputs = outputs = self._pending()
        require_finite(self._policy, self._inputs.observation, outputs.action)
        if self.builder:
            self.builder.put_outputs(outputs)
            self.builder.write(self._time)
        return self._policy.action_pipeline(outputs.action)

    def finish(self) -> Unroll | None:
        time, self._time = self._time, 0
        if self.builder:
            self.builder.write(time)
            self.builder.write_state(time, ALL, self._inputs.state)
        return super().finish()


def inputs_of(step: Step) -> Inputs:
    """With copies of what a batch may give again, since a connector may write to its inputs."""
    return Inputs(step.observation, step.reward.copy(), step.first.copy(), step.valid.copy())


def record_overrides(
    builder: UnrollBuilder | None, time: int, outputs: Outputs, executed: Mapping[int, Any]
) -> None:
    """`outputs` has all lanes' actions as they were executed."""
    if builder:
        lanes = np.array(list(executed))
        builder.override(time, lanes, optree.tree_map(itemgetter(lanes), outputs.action))


def require_finite(policy: PolicyConnectors, observation: Tree, action: Tree) -> None:
    """A NaN action would come back as a NaN observation, and the environment be blamed."""
    if all(map(spaces.is_finite, optree.tree_leaves(action))):
        return
    space = policy.agent_pipeline.observation_space
    try:
        spaces.Checker(space, "after the connectors, observation")(observation)
        spaces.Checker(policy.model_action_space, "action")(action)
    except ValueError as error:
        raise NotFinite(policy.spec.name, error) from None
