"""Policies acting in a batch of environments, in training and in evaluation alike."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import optree

from rljob import spaces
from rljob.connectors import Inputs, Memory, Outputs
from rljob.envs.batched.base import EnvBatch, Step
from rljob.errors import TrainingError
from rljob.policies.connectors import PolicyConnectors

if TYPE_CHECKING:
    from rljob.policies.torch_policy import TorchPolicy

OnActivity = Callable[[str], None]
"""Is told what a thread turns to."""


def ignore_activity(activity: str) -> None:
    pass


class Transition(NamedTuple):
    outputs: Outputs
    """With the actions as they were executed."""
    step: Step


class EnvRunner:
    acts_itself = False
    """It runs the networks as their lanes come to move, so `step` needs no outputs."""

    def __init__(
        self,
        envs: EnvBatch,
        policies: Mapping[str, PolicyConnectors],
        seed: np.random.SeedSequence,
        training: bool,
    ) -> None:
        self.envs, self.policies, self.training = envs, policies, training
        self._memories = {name: Memory() for name in policies}
        self.start = envs.reset(seed)
        self.inputs = {name: self._prepare(name, step) for name, step in self.start.items()}
        self.last: dict[str, Transition] = {}

    @property
    def ended(self) -> np.ndarray:
        """The environments whose episode ended at the last step."""
        return self.envs.ended

    def step(
        self, chosen: Mapping[str, Outputs], on_activity: OnActivity = ignore_activity
    ) -> dict[str, Transition]:
        """One step of every environment, with what the networks made of `inputs`."""
        actions = {}
        for name, policy in self.policies.items():
            self._require_finite(name, self.inputs[name], chosen[name])
            actions[name] = policy.action_pipeline(chosen[name].action)
        on_activity("simulating")
        steps = self.envs.step(actions)
        on_activity("inferring")
        self.last = {}
        for name, policy in self.policies.items():
            outputs, step = chosen[name], steps[name]
            if step.executed:
                outputs = policy.with_executed(outputs, step.executed)
            policy.agent_pipeline.remember(outputs, self._memories[name])
            self.inputs[name] = self._prepare(name, step)
            self.last[name] = Transition(outputs, step)
        return self.last

    def _require_finite(self, name: str, inputs: Inputs, outputs: Outputs) -> None:
        """A NaN action would come back as a NaN observation, and the environment be blamed."""
        leaves = optree.tree_leaves(outputs.action)
        if all(np.isfinite(leaf).all() for leaf in leaves if leaf.dtype.kind == "f"):
            return
        policy, seen = self.policies[name], inputs.observation
        space = policy.agent_pipeline.observation_space
        try:
            spaces.Checker(space, "after the connectors, observation")(seen)
            spaces.Checker(policy.model_action_space, "action")(outputs.action)
        except ValueError as error:
            raise TrainingError(f"{self.envs.name}, policy {name}: {error}") from None

    def _prepare(self, name: str, step: Step) -> Inputs:
        policy = self.policies[name]
        inputs = Inputs(step.observation, step.reward.copy(), step.first, step.valid)
        learn = self.training and not policy.spec.frozen
        return policy.agent_pipeline(inputs, self._memories[name], learn=learn)


def choose(
    policies: Mapping[str, "TorchPolicy"], runner: EnvRunner, explore: bool
) -> dict[str, Outputs]:
    """One forward pass for each policy."""
    if runner.acts_itself:
        return {}
    return {name: policy.act(runner.inputs[name], explore) for name, policy in policies.items()}
