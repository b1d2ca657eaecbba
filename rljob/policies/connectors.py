"""One named policy without its network. None of this needs torch."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import optree
from gymnasium.spaces import Discrete

from rljob import spaces
from rljob.connectors import ActionPipeline, AgentPipeline, Context, Inputs, Memory, Outputs
from rljob.connectors.base import model_action_space
from rljob.connectors.defaults import specs
from rljob.connectors.pipelines import below
from rljob.envs.batched.base import Group
from rljob.envs.normalizers import Raw
from rljob.policies.spec import PolicySpec
from rljob.spaces import Tree

P = TypeVar("P", bound="PolicyConnectors")


class PolicyConnectors:
    """One named policy's `agent_pipeline` and `action_pipeline`, which need no torch."""

    def __init__(self, policy_spec: PolicySpec) -> None:
        self.spec = policy_spec
        context = Context(
            *map(spaces.from_json, (policy_spec.observation_space, policy_spec.action_space))
        )
        self.group = Group(policy_spec.agents, *context)
        is_raw = policy_spec.conventions.takes_raw_inputs
        self.group.raw = Raw(observations=is_raw, rewards=is_raw and policy_spec.model.recurrent)
        agent = specs(policy_spec.connectors.agent)
        if policy_spec.algorithm.noise_correlation and "RememberState" not in dict(agent):
            agent.append(("RememberState", {}))
        self.agent_pipeline = AgentPipeline(agent, context)
        self.action_pipeline = ActionPipeline(specs(policy_spec.connectors.action), context)
        self.model_action_space = model_action_space(context.action_space)
        if key := policy_spec.model.pointer:
            # However many choices the environment of training had.
            _, entities = spaces.entities_at(self.agent_pipeline.observation_space, key)
            self.model_action_space = Discrete(entities.limit)

    def blank_inputs(self, lanes: int) -> Inputs:
        """What the agent connectors make of observations that are all zeros."""
        observation, yes = spaces.zeros(self.group.observation_space, lanes), np.ones(lanes, bool)
        with np.errstate(all="ignore"):
            return self.agent_pipeline(Inputs(observation, np.zeros(lanes), yes, yes), Memory())

    def with_executed(self, outputs: Outputs, executed: Mapping[int, Any]) -> Outputs:
        """The outputs with the actions that the environment took instead, by lane."""
        taken = spaces.stack(self.group.action_space, list(executed.values()), "executed_action")

        def replace(chosen: np.ndarray, instead: np.ndarray) -> np.ndarray:
            chosen = chosen.copy()
            chosen[list(executed)] = instead
            return chosen

        action: Tree = optree.tree_map(replace, outputs.action, self.action_pipeline.invert(taken))
        return outputs._replace(action=action)

    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        """Takes the connectors' statistics from the policy's weights."""
        self.agent_pipeline.load_statistics(below(weights, "connectors"))


def load_into(policies: Mapping[str, PolicyConnectors], weights: Mapping[str, np.ndarray]) -> None:
    """Takes weights by `POLICY/NAME`. A policy that has none among them stays as it is."""
    for name, policy in policies.items():
        if own := below(weights, name):
            policy.load_weights(own)


def descriptions(policies: Mapping[str, PolicyConnectors]) -> list[str]:
    return [json.dumps(policy.spec.to_dict()) for policy in policies.values()]


def built(kind: type[P], described: Iterable[str]) -> dict[str, P]:
    """From what `descriptions` gave, in this process or in another."""
    return {each.name: kind(each) for each in map(PolicySpec.model_validate_json, described)}
