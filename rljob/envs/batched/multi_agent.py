"""Batches of PettingZoo parallel environments, whose agents may come and go."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rljob import spaces
from rljob.envs.batched.base import (
    EXECUTED_ACTION,
    RESET_RESULT,
    STEP_RESULT,
    EnvBatch,
    Group,
    Step,
    as_list,
    seeds,
)
from rljob.errors import TrainingError
from rljob.spaces import Tree


class _Row(NamedTuple):
    observation: Any = None
    reward: Any = 0.0
    terminated: bool = False
    first: bool = False
    valid: bool = False
    info: Mapping[str, Any] = {}


_ABSENT = _Row()


class ParallelBatch(EnvBatch):
    def __init__(self, name: str, groups: Mapping[str, Group], envs: Sequence[Any]) -> None:
        super().__init__(name, groups, len(envs))
        self._envs = self._simulators = envs
        ids = {str(agent): agent for agent in envs[0].possible_agents}
        self._agents = {policy: [ids[a] for a in group.agents] for policy, group in groups.items()}
        self._filler = {
            policy: spaces.unstack(space, spaces.zeros(space, 1))[0]
            for policy, (_, space, _) in groups.items()
        }
        self._acting: list[set[Any]] = [set() for _ in envs]
        self._owed: list[dict[Any, Any]] = [{} for _ in envs]
        """Rewards that came as an agent appeared, which go to its first step."""

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        pairs = enumerate(seeds(seed, self.count))
        return self._gather([self._reset_one(index, seed) for index, seed in pairs], {})

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        sent = {policy: self._copy(policy, each) for policy, each in actions.items()}
        chosen: list[dict[Any, Any]] = [{} for _ in self._envs]
        for policy, agents in self._agents.items():
            each = as_list(self.groups[policy].action_space, actions[policy])
            for lane, action in enumerate(each):
                index, agent = lane // len(agents), agents[lane % len(agents)]
                if agent in self._acting[index]:
                    chosen[index][agent] = action
        return self._gather(
            [
                self._reset_one(index, None) if ended else self._step_one(index, chosen[index])
                for index, ended in enumerate(self.ended.tolist())
            ],
            sent,
        )

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _reset_one(self, index: int, seed: int | None) -> dict[Any, _Row]:
        result = self._envs[index].reset(seed=seed)
        observations, infos = self._by_agent(result, RESET_RESULT)
        self._acting[index] = set()
        rows = self._rows(index, observations, {}, {}, {}, infos)
        if not rows:
            raise TrainingError(f"{self.name}: there are no agents after reset")
        return rows

    def _step_one(self, index: int, actions: dict[Any, Any]) -> dict[Any, _Row]:
        return self._rows(index, *self._by_agent(self._envs[index].step(actions), STEP_RESULT))

    def _by_agent(self, result: Any, fields: tuple[str, ...]) -> Sequence[Mapping[Any, Any]]:
        if (
            isinstance(result, tuple | list)
            and len(result) == len(fields)
            and all(isinstance(each, Mapping) for each in result)
        ):
            return result
        method = "reset" if fields == RESET_RESULT else "step"
        raise TrainingError(
            f"{self.name}: {method} must return ({', '.join(fields)}), each a dict by agent"
        )

    def _rows(self, index: int, *result: Mapping[Any, Any]) -> dict[Any, _Row]:
        observations, rewards, terminations, truncations, infos = result
        env, acted = self._envs[index], self._acting[index]
        acting = {a for a in env.agents if not (terminations.get(a) or truncations.get(a))}
        for agent in acting.difference(env.possible_agents):
            raise TrainingError(f"{self.name}: the agent {agent} is not among possible_agents")
        for agent in acting:
            if observations.get(agent) is None:
                raise TrainingError(f"{self.name}: there is no observation for the agent {agent}")
        self._acting[index] = acting
        self.ended[index] = not acting
        owed, self._owed[index] = self._owed[index], {}
        rewards = dict(rewards)
        for agent in acting - acted:
            self._owed[index][agent] = rewards.get(agent, 0.0)
        for agent in acted & owed.keys():
            rewards[agent] = rewards.get(agent, 0.0) + owed[agent]
        # An agent that leaves with no last observation has nothing to bootstrap from.
        return {
            agent: _Row(
                observations.get(agent),
                rewards.get(agent, 0.0) if agent in acted else 0.0,
                terminated=bool(terminations.get(agent)) or observations.get(agent) is None,
                first=agent not in acted,
                valid=agent in acting,
                info=infos.get(agent) or {},
            )
            for agent in acted | acting
        }

    def _gather(self, envs: list[dict[Any, _Row]], sent: Mapping[str, Tree]) -> dict[str, Step]:
        steps = {}
        for policy, agents in self._agents.items():
            rows = [env.get(agent, _ABSENT) for env in envs for agent in agents]
            seen, reward, terminated, first, valid, infos = zip(*rows, strict=True)
            reports = {
                lane: info[EXECUTED_ACTION]
                for lane, info in enumerate(infos)
                if EXECUTED_ACTION in info and not first[lane]
            }
            step = Step(
                self._stack(policy, [self._filler[policy] if o is None else o for o in seen]),
                self._numbers("the reward", reward, float, len(rows)),
                np.array(terminated),
                np.array(first),
                np.array(valid),
                self._reported(policy, sent.get(policy), reports),
                infos.__getitem__,
            )
            steps[policy] = self._checked(policy, step)
        return steps
