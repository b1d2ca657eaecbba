"""A trained policy, for use outside training."""

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple, SupportsFloat

import numpy as np
import optree
import torch
from gymnasium.spaces import Tuple

from rljob._runtime.user_code.isolation import single_precision
from rljob.algorithms.base import Acting
from rljob.connectors import Inputs, below
from rljob.envs.games.extras import own_space
from rljob.envs.normalizers import wrapper_statistics
from rljob.envs.normalizers.observations import NEEDS_WRAPPERS, is_marked
from rljob.errors import InputError, suggestion
from rljob.policies import policy_files
from rljob.policies.acting.memories import Episode
from rljob.policies.playing.player import Player, checked_rewards
from rljob.policies.torch_policy import EXPLORES, TorchPolicy, as_tensors
from rljob.spaces import Tree
from rljob.storage import runs
from rljob.storage.folders import Folder, Location


class _Requests(NamedTuple):
    """Each has an entry for every observation."""

    observations: Sequence[Any]
    env_ids: Sequence[Hashable]
    agents: Sequence[str | None]
    rewards: Sequence[Any]
    executed_actions: Sequence[Any]


class Policy:
    """Acts as it did in training: the same connectors, statistics, network and memory."""

    def __init__(self, policies: Mapping[str, TorchPolicy]) -> None:
        self._players = {name: Player(policy) for name, policy in policies.items()}
        self._by_agent = {
            agent: each for each in self._players.values() for agent in each.policy.group.agents
        }
        self._sole = next(iter(self._players.values())) if len(policies) == 1 else None
        self._has_tuples = any(
            isinstance(each.group.observation_space, Tuple) for each in policies.values()
        )
        self._episodes: dict[Hashable, defaultdict[str | None, Episode]] = {}
        self._wants_marks = False

    @classmethod
    def load(cls, path: Location, *, wrapped: bool = False) -> "Policy":
        """Loads a run's `policy` folder, by path or URI, and any code of yours that it names.

        A policy that needs its environment's normalising wrappers takes observations only from
        `make_env`. `wrapped` promises that any others have been normalised in the same way.
        """
        policies = load_torch_policies(path)
        for policy in policies.values():
            policy.acting.extras_are_read = policy.agent_pipeline.has_memory
        loaded = cls(policies)
        marked = (each for each in policies.values() if wrapper_statistics.NOTE in each.notes)
        loaded._wants_marks = not wrapped and any(each.group.raw.observations for each in marked)
        return loaded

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
        is drawn as in training, and otherwise it is chosen as in the run's test: the best one,
        unless the run found that the policy earns more by drawing.

        A recurrent model also uses the `reward` that came with this observation, and the
        `executed_action` if the environment took another than the one last returned.
        """
        agent = None if agent_id is None else str(agent_id)
        requests = _Requests([observation], [env_id], [agent], [reward], [executed_action])
        return self._act(self._sole or self._player(agent), requests, explore)[0]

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
            and self._has_tuples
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
        requests = _Requests(list(observations), *map(list, columns.values()))
        if self._sole and count:
            return self._act(self._sole, requests, explore)
        places: dict[Player, list[int]] = {}
        for place, agent in enumerate(requests.agents):
            places.setdefault(self._player(agent), []).append(place)
        actions: dict[int, Any] = {}
        for player, own in places.items():
            part = _Requests._make([column[place] for place in own] for column in requests)
            actions.update(zip(own, self._act(player, part, explore), strict=True))
        return [actions[place] for place in range(count)]

    def probabilities(
        self,
        observation: Any,
        env_id: Hashable = 0,
        agent_id: Any = None,
        *,
        reward: SupportsFloat = 0.0,
    ) -> Any:
        """Those with which `act` would draw each action if it explored. No memory moves on.

        A `Discrete` action has an array with one for each choice, a `MultiDiscrete` a list of
        those, and a `MultiBinary` the probability of each 1. A `Box` has a dict with the `mean` and
        the `deviation` of a normal distribution, which is in the model's units, and before SAC's
        tanh. A `Dict` or a `Tuple` has each of its parts in that form.
        """
        with self._asking(observation, env_id, agent_id, reward, False) as (acting, inputs):
            found = acting.distribution(inputs).probabilities()
        return optree.tree_map(lambda leaf: leaf.numpy()[0, 0].copy(), found)

    def value(
        self,
        observation: Any,
        env_id: Hashable = 0,
        agent_id: Any = None,
        *,
        reward: SupportsFloat = 0.0,
    ) -> float:
        """The discounted return that the critic expects from here. No memory moves on.

        It is in the units of the rewards that were trained on. With Q-learning it is the highest
        Q-value, and with SAC it includes the bonus for entropy.
        """
        with self._asking(observation, env_id, agent_id, reward, True) as (acting, inputs):
            return float(acting.value(inputs))

    def reset(self, env_id: Hashable = 0, agent_id: Any = None) -> None:
        """Call at the start of an episode. With `agent_id`, only that agent starts anew."""
        if agent_id is None:
            self._episodes.pop(env_id, None)
        elif env_id in self._episodes:
            self._episodes[env_id].pop(str(agent_id), None)

    def reset_all(self) -> None:
        """Starts every environment's episode anew."""
        self._episodes.clear()

    def _act(self, player: Player, requests: _Requests, explore: bool) -> list[Any]:
        return player.listed(player.act(*self._checked(player, requests, player.blanks), explore))

    @contextlib.contextmanager
    def _asking(
        self, observation: Any, env_id: Hashable, agent_id: Any, reward: Any, of_critic: bool
    ) -> Iterator[tuple[Acting, Inputs]]:
        agent = None if agent_id is None else str(agent_id)
        player = self._sole or self._player(agent)
        if of_critic and player.extend.wants_state:
            raise InputError("a central critic needs the game's state, which a policy is not given")
        requests = _Requests([observation], [env_id], [agent], [reward], [None])
        given = self._checked(player, requests, {} if of_critic else player.blanks)
        with single_precision(), torch.inference_mode():
            yield player.policy.acting, as_tensors(player.peek(*given))

    def _checked(
        self, player: Player, requests: _Requests, blanks: Mapping[str, Any]
    ) -> tuple[Tree, np.ndarray, Sequence[Episode]]:
        seen, extend, known = requests.observations, player.extend, player.policy.group.agents
        if self._wants_marks and not all(map(is_marked, seen)):
            raise InputError(
                f"{NEEDS_WRAPPERS}: give it observations as rljob.make_env returns them, or load "
                "it with wrapped=True if you normalise them in the same way"
            )
        if extend.tells_id and any(agent not in known for agent in requests.agents):
            raise InputError(f"pass an agent_id out of {', '.join(known)}")
        if blanks:
            seen = [{**each, **blanks} if isinstance(each, Mapping) else each for each in seen]
        if extend.tells_id or extend.wants_state:
            seen = list(map(extend, seen, requests.agents))
        batch, rewards = player.observations(seen), checked_rewards(requests.rewards)
        return batch, rewards, self._episodes_of(player, requests) if player.has_memory else ()

    def _episodes_of(self, player: Player, requests: _Requests) -> list[Episode]:
        keys = list(zip(requests.env_ids, requests.agents, strict=True))
        if len(set(keys)) < len(keys):
            raise InputError("each observation needs an env_id or an agent_id of its own")
        episodes = []
        for (env_id, agent), executed in zip(keys, requests.executed_actions, strict=True):
            if (own := self._episodes.get(env_id)) is None:
                own = self._episodes.setdefault(env_id, defaultdict(Episode))
            episodes.append(own[agent])
            if executed is not None:
                player.report(episodes[-1], executed)
        return episodes

    def _player(self, agent: str | None) -> Player:
        if agent is None:
            raise InputError(
                f"pass agent_id to choose among the policies {', '.join(self._players)}"
            )
        if agent not in self._by_agent:
            raise InputError(f"no policy acts for {agent}{suggestion(agent, self._by_agent)}")
        return self._by_agent[agent]


def load_torch_policies(folder: Location | Folder) -> dict[str, TorchPolicy]:
    """The policies in a run's `policy` folder by name, which is `default` if there is one."""
    policy_specs, weights, notes = policy_files.load(folder, to_play=True)
    policies = {policy_spec.name: TorchPolicy(policy_spec) for policy_spec in policy_specs}
    for name, policy in policies.items():
        policy.load_stored_weights(below(weights, name), str(folder))
        policy.explores, policy.notes = EXPLORES in notes, notes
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
