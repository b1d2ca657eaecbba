"""One named policy acting outside training, on whole batches. `Policy` and the server share it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Discrete

from rljob import spaces
from rljob._runtime.user_code.isolation import single_precision
from rljob.connectors import Inputs, Memory, Outputs
from rljob.envs.agents import SOLE_AGENT
from rljob.envs.batched.base import as_list
from rljob.envs.games.extras import Extender, filler, parts_at
from rljob.errors import InputError
from rljob.policies.acting.memories import Episode, memories_of
from rljob.policies.playing.traced_network import TracedNetwork
from rljob.policies.torch_policy import TorchPolicy
from rljob.spaces import Tree


class Stacker:
    """Makes one checked batch of a caller's values."""

    def __init__(self, space: Space, name: str) -> None:
        self._made_from = space, name
        self._stack = spaces.stacker(space, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a `Policy` can be sent to another process."""
        return Stacker, self._made_from

    def __call__(self, values: Sequence[Any]) -> Tree:
        try:
            return self._stack(values)
        except ValueError as error:
            raise InputError(str(error)) from None


_REWARDS = Stacker(Box(-np.inf, np.inf, (), np.float64), "the reward")


class Player:
    def __init__(self, policy: TorchPolicy) -> None:
        agents, seen, action_space = policy.group
        self.policy, self.has_memory = policy, policy.agent_pipeline.has_memory
        self.extend = Extender(seen, agents)
        unneeded = parts_at(seen, policy.spec.model.critic_only)
        self.blanks = {key: filler(space) for key, space in unneeded.items()}
        """They stand for the parts that only a critic reads."""
        self.observations = Stacker(seen, "the observation")
        self._executed = Stacker(action_space, "executed_action")
        self._network = TracedNetwork(policy)
        self._memories = memories_of(policy.agent_pipeline, self._network)
        # A Gymnasium environment is sent NumPy's integers in training.
        self._gives_numpy = isinstance(action_space, Discrete) and agents == [SOLE_AGENT]

    def act(
        self, observation: Tree, rewards: np.ndarray, episodes: Sequence[Episode], explore: bool
    ) -> Tree:
        """Takes checked batches, and with a memory an episode for each row.

        Gives what the action connectors give, which is a batch or a list.
        """
        with single_precision():
            return self.policy.action_pipeline(
                self._choose(observation, rewards, episodes, explore)
            )

    def act_with_propensities(
        self, observation: Tree, rewards: np.ndarray, episodes: Sequence[Episode], explore: bool
    ) -> tuple[Tree, np.ndarray]:
        """Also gives the probability with which each action was taken. They must be discrete."""
        policy = self.policy
        if not (explore or policy.explores):
            return self.act(observation, rewards, episodes, explore), np.ones(len(rewards))
        with single_precision():
            inputs = self.peek(optree.tree_map(np.copy, observation), rewards.copy(), episodes)
            action = self._choose(observation, rewards, episodes, explore)
            return policy.action_pipeline(action), policy.propensities(inputs, action)

    def peek(self, observation: Tree, rewards: np.ndarray, episodes: Sequence[Episode]) -> Inputs:
        """What the network would be given. No episode moves on."""
        if self.has_memory:
            return self._memories.peek(episodes, observation, rewards)
        always = np.array([True] * len(rewards))
        return self.policy.agent_pipeline(Inputs(observation, rewards, always, always), Memory())

    def _choose(
        self, observation: Tree, rewards: np.ndarray, episodes: Sequence[Episode], explore: bool
    ) -> Tree:
        explore = explore or self.policy.explores
        if self.has_memory:
            return self._memories.act(episodes, observation, rewards, explore).action
        return self._network(self.peek(observation, rewards, episodes), explore).action

    def listed(self, actions: Tree) -> list[Any]:
        """What `act` gave, as actions that are ready for `env.step`."""
        if self._gives_numpy:
            return [actions[row] for row in range(len(actions))]
        return as_list(self.policy.group.action_space, actions)

    def report(self, episode: Episode, executed: Any) -> None:
        """As on an actor, a report of the action that was sent leaves it remembered unclipped."""

        def change(last: Outputs) -> Outputs:
            taken = self._executed([executed])
            listed = self.listed(policy.action_pipeline(last.action))
            sent = spaces.stack(policy.group.action_space, listed)
            same = optree.tree_all(optree.tree_map(np.array_equal, taken, sent))
            return last if same else policy.with_executed(last, {0: executed})

        policy = self.policy
        if episode.past is not None:
            self._memories.override(episode, change)


def checked_rewards(given: Sequence[Any]) -> np.ndarray:
    for each in given:
        if type(each) is not float or not math.isfinite(each):
            plain = [r.squeeze() if isinstance(r, np.ndarray) else r for r in given]
            rewards: np.ndarray = _REWARDS(plain)
            return rewards
    return np.array(given)
