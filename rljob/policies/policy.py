"""A trained policy, for use outside training."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, SupportsFloat

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Discrete

from rljob import spaces
from rljob._runtime.isolation import single_precision
from rljob.connectors import Inputs, Memory, Outputs, below
from rljob.envs.agents import SOLE_AGENT
from rljob.envs.batched.base import as_list
from rljob.errors import InputError, suggestion
from rljob.policies import policy_files
from rljob.policies.torch_policy import TorchPolicy
from rljob.spaces import Tree
from rljob.storage.folders import Location

_REWARD = Box(-np.inf, np.inf, (), np.float64)


@dataclass
class _Episode:
    memory: Memory = field(default_factory=Memory)
    last: Outputs | None = None


class Policy:
    """Acts as it did in training: the same connectors, statistics, network and memory."""

    def __init__(self, policies: Mapping[str, TorchPolicy]) -> None:
        self._policies = policies
        self._by_agent = {
            agent: policy for policy in policies.values() for agent in policy.group.agents
        }
        self._episodes: dict[Hashable, dict[str | None, _Episode]] = {}

    @classmethod
    def load(cls, path: Location) -> "Policy":
        """Loads a run's `policy` folder, by path or URI, and any code of yours that it names."""
        return cls(load_torch_policies(path))

    def act(
        self,
        observation: Any,
        env_id: Hashable = 0,
        agent_id: Any = None,
        explore: bool = False,
        *,
        reward: SupportsFloat = 0.0,
        executed_action: Any = None,
    ) -> Any:
        """An action that is ready for `env.step`.

        `env_id` is any key that tells apart episodes which run at the same time, since each has a
        memory of its own. `agent_id` names the agent, if there are many. With `explore`, the action
        is drawn as in training, and otherwise it is the best one.

        A recurrent model also uses the `reward` that came with this observation, and the
        `executed_action` if the environment took another than the one last returned.
        """
        agent = None if agent_id is None else str(agent_id)
        policy = self._policy(agent)
        episode = self._episodes.setdefault(env_id, {}).setdefault(agent, _Episode())
        batch = _batch_of_one(policy.group.observation_space, observation, "the observation")
        number = reward.squeeze() if isinstance(reward, np.ndarray) else reward
        rewards = _batch_of_one(_REWARD, number, "the reward")
        if episode.last is not None:
            if executed_action is not None and _overrides(policy, episode.last, executed_action):
                episode.last = policy.with_executed(episode.last, {0: executed_action})
            policy.agent_pipeline.remember(episode.last, episode.memory)
        first = episode.last is None
        rewards[0] *= not first
        inputs = Inputs(batch, rewards, np.full(1, first), np.ones(1, bool))
        with single_precision():
            episode.last = policy.act(policy.agent_pipeline(inputs, episode.memory), explore)
        return _action(policy, episode.last)

    def reset(self, env_id: Hashable = 0, agent_id: Any = None) -> None:
        """Call at the start of an episode. With `agent_id`, only that agent starts anew."""
        if agent_id is None:
            self._episodes.pop(env_id, None)
        else:
            self._episodes.get(env_id, {}).pop(str(agent_id), None)

    def _policy(self, agent: str | None) -> TorchPolicy:
        if len(self._policies) == 1:
            return next(iter(self._policies.values()))
        if agent is None:
            raise InputError(
                f"pass agent_id to choose among the policies {', '.join(self._policies)}"
            )
        if agent not in self._by_agent:
            raise InputError(f"no policy acts for {agent}{suggestion(agent, self._by_agent)}")
        return self._by_agent[agent]


def _action(policy: TorchPolicy, outputs: Outputs) -> Any:
    (agents, _, space), batch = policy.group, policy.action_pipeline(outputs.action)
    # A Gymnasium environment is sent NumPy's integers in training. The first release gave Python's.
    if isinstance(space, Discrete) and agents == [SOLE_AGENT] and policy.spec.revision:
        return batch[0]
    return as_list(space, batch)[0]


def _overrides(policy: TorchPolicy, outputs: Outputs, executed: Any) -> bool:
    """As on an actor, a report of the action that was sent leaves it remembered unclipped."""
    space = policy.group.action_space
    taken = _batch_of_one(space, executed, "executed_action")
    sent = spaces.stack(space, [_action(policy, outputs)])
    return not optree.tree_all(optree.tree_map(np.array_equal, taken, sent))


def _batch_of_one(space: Space, value: Any, name: str) -> Tree:
    try:
        batch = spaces.stack(space, [value], name)
        spaces.Checker(space, name)(batch)
    except ValueError as error:
        raise InputError(str(error)) from None
    return batch


def load_torch_policies(folder: Location) -> dict[str, TorchPolicy]:
    """The policies in a run's `policy` folder by name, which is `default` if there is one."""
    policy_specs, weights = policy_files.load(folder)
    policies = {policy_spec.name: TorchPolicy(policy_spec) for policy_spec in policy_specs}
    for name, policy in policies.items():
        policy.load_stored_weights(below(weights, name), str(folder))
    return policies
