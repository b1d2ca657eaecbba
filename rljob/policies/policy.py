"""A trained policy, for use outside training."""

import math
from collections.abc import Hashable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple, SupportsFloat

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, Tuple

from rljob import spaces
from rljob._runtime.isolation import single_precision
from rljob.connectors import Inputs, Memory, Outputs, below
from rljob.envs.agents import SOLE_AGENT
from rljob.envs.batched.base import as_list
from rljob.envs.games.extras import Extender, own_space
from rljob.errors import InputError, suggestion
from rljob.policies import policy_files
from rljob.policies.batching import join_inputs, split_outputs
from rljob.policies.torch_policy import TorchPolicy
from rljob.spaces import Tree
from rljob.storage import runs
from rljob.storage.folders import Folder, Location


class _Stacker:
    """Makes one checked batch of a caller's values."""

    def __init__(self, space: Space, name: str) -> None:
        self._space, self._name, self._check = space, name, spaces.Checker(space, name)

    def __call__(self, values: Sequence[Any]) -> Tree:
        try:
            self._check(batch := spaces.stack(self._space, values, self._name))
        except ValueError as error:
            raise InputError(str(error)) from None
        return batch


_REWARDS = _Stacker(Box(-np.inf, np.inf, (), np.float64), "the reward")


class _Request(NamedTuple):
    observation: Any
    env_id: Hashable
    agent: str | None
    reward: Any
    executed_action: Any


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
        self._observations = {
            policy: _Stacker(policy.group.observation_space, "the observation")
            for policy in policies.values()
        }
        self._extenders = {
            policy: Extender(policy.group.observation_space, policy.group.agents)
            for policy in policies.values()
        }
        self._episodes: dict[Hashable, dict[str | None, _Episode]] = {}

    @classmethod
    def load(cls, path: Location) -> "Policy":
        """Loads a run's `policy` folder, by path or URI, and any code of yours that it names."""
        policies = load_torch_policies(path)
        for policy in policies.values():
            policy.acting.extras_are_read = policy.agent_pipeline.has_memory
        return cls(policies)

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
        request = _Request(observation, env_id, agent, reward, executed_action)
        return self._act(self._policy(agent), [request], explore)[0]

    def act_batch(
        self,
        observations: Sequence[Any],
        env_ids: Sequence[Hashable] | None = None,
        agent_ids: Sequence[Any] | None = None,
        explore: bool = False,
        *,
        rewards: Sequence[SupportsFloat] | None = None,
        executed_actions: Sequence[Any] | None = None,
    ) -> list[Any]:
        """An action for each observation, as `act` gives it, from one pass of each network.

        The other lists have an entry for each observation. Without `env_ids`, an observation's
        place in the list is its id.
        """
        # A vector environment gives a Dict or a Tuple as its parts, each with a row for every one.
        in_parts = isinstance(observations, Mapping) or (
            isinstance(observations, tuple)
            and any(isinstance(each.group.observation_space, Tuple) for each in self._observations)
            and any(isinstance(each, np.ndarray) for each in observations)
        )
        if in_parts or not isinstance(observations, Sized):
            raise InputError(
                "observations must be a list, with one observation for each environment"
            )
        count = len(observations)
        columns: dict[str, Any] = {
            "env_ids": range(count) if env_ids is None else env_ids,
            "agent_ids": [None] * count if agent_ids is None else list(map(str, agent_ids)),
            "rewards": [0.0] * count if rewards is None else rewards,
            "executed_actions": [None] * count if executed_actions is None else executed_actions,
        }
        for name, column in columns.items():
            if not isinstance(column, Sized) or len(column) != count:
                raise InputError(
                    f"{name} must be a list with an entry for each of {count} observations"
                )
        requests = list(map(_Request, observations, *columns.values()))
        places: dict[TorchPolicy, list[int]] = {}
        for place, request in enumerate(requests):
            places.setdefault(self._policy(request.agent), []).append(place)
        actions: dict[int, Any] = {}
        for policy, own in places.items():
            chosen = self._act(policy, [requests[place] for place in own], explore)
            actions.update(zip(own, chosen, strict=True))
        return [actions[place] for place in range(count)]

    def reset(self, env_id: Hashable = 0, agent_id: Any = None) -> None:
        """Call at the start of an episode. With `agent_id`, only that agent starts anew."""
        if agent_id is None:
            self._episodes.pop(env_id, None)
        else:
            self._episodes.get(env_id, {}).pop(str(agent_id), None)

    def reset_all(self) -> None:
        """Starts every environment's episode anew."""
        self._episodes.clear()

    def _act(self, policy: TorchPolicy, requests: Sequence[_Request], explore: bool) -> list[Any]:
        pipeline, extend = policy.agent_pipeline, self._extenders[policy]
        if extend.tells_id and any(each.agent not in policy.group.agents for each in requests):
            raise InputError(f"pass an agent_id out of {', '.join(policy.group.agents)}")
        seen = [extend(each.observation, each.agent) for each in requests]
        batch, rewards = self._observations[policy](seen), _rewards([r.reward for r in requests])
        if not pipeline.has_memory:
            always = np.ones(len(requests), bool)
            with single_precision():
                inputs = pipeline(Inputs(batch, rewards, always, always), Memory())
                return _actions(policy, policy.act(inputs, explore))
        if len({(each.env_id, each.agent) for each in requests}) < len(requests):
            raise InputError("each observation needs an env_id or an agent_id of its own")
        episodes = [self._episode(policy, request) for request in requests]
        with single_precision():
            each = [
                _continue(
                    policy, episode, optree.tree_map(itemgetter([lane]), batch), rewards[lane]
                )
                for lane, episode in enumerate(episodes)
            ]
            outputs = policy.act(join_inputs(each), explore)
        for episode, own in zip(episodes, split_outputs(outputs, each), strict=True):
            episode.last = own
        return _actions(policy, outputs)

    def _episode(self, policy: TorchPolicy, request: _Request) -> _Episode:
        episode = self._episodes.setdefault(request.env_id, {}).setdefault(
            request.agent, _Episode()
        )
        executed = request.executed_action
        if episode.last and executed is not None and _overrides(policy, episode.last, executed):
            episode.last = policy.with_executed(episode.last, {0: executed})
        return episode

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


def _rewards(given: Sequence[Any]) -> np.ndarray:
    if all(type(each) is float and math.isfinite(each) for each in given):
        return np.array(given)
    rewards: np.ndarray = _REWARDS([r.squeeze() if isinstance(r, np.ndarray) else r for r in given])
    return rewards


def _continue(policy: TorchPolicy, episode: _Episode, observation: Tree, reward: float) -> Inputs:
    """A connector's memory may have any form, so each episode goes through them alone."""
    first = episode.last is None
    if episode.last is not None:
        policy.agent_pipeline.remember(episode.last, episode.memory)
    flags = (np.full(1, first), np.ones(1, bool))
    return policy.agent_pipeline(
        Inputs(observation, np.full(1, reward * (not first)), *flags), episode.memory
    )


def _actions(policy: TorchPolicy, outputs: Outputs) -> list[Any]:
    (agents, _, space), batch = policy.group, policy.action_pipeline(outputs.action)
    # A Gymnasium environment is sent NumPy's integers in training. The first release gave Python's.
    if isinstance(space, Discrete) and agents == [SOLE_AGENT] and policy.spec.revision:
        return list(batch)
    return as_list(space, batch)


def _overrides(policy: TorchPolicy, outputs: Outputs, executed: Any) -> bool:
    """As on an actor, a report of the action that was sent leaves it remembered unclipped."""
    space = policy.group.action_space
    taken = _Stacker(space, "executed_action")([executed])
    sent = spaces.stack(space, _actions(policy, outputs))
    return not optree.tree_all(optree.tree_map(np.array_equal, taken, sent))


def load_torch_policies(folder: Location | Folder) -> dict[str, TorchPolicy]:
    """The policies in a run's `policy` folder by name, which is `default` if there is one."""
    policy_specs, weights = policy_files.load(folder)
    policies = {policy_spec.name: TorchPolicy(policy_spec) for policy_spec in policy_specs}
    for name, policy in policies.items():
        policy.load_stored_weights(below(weights, name), str(folder))
    return policies


def load_opponent(run: Location, against: TorchPolicy) -> dict[str, TorchPolicy]:
    """A run's policies, which must be able to take any seat in the games of `against`."""
    policies = load_torch_policies(runs.policy_folder(Folder(run)))
    theirs, ours = (
        {
            agent: (own_space(each.group.observation_space), each.group.action_space)
            for each in side
            for agent in each.group.agents
        }
        for side in (policies.values(), [against])
    )
    if theirs != ours:
        raise InputError(f"{run} was trained on a game with other agents or spaces")
    return policies
