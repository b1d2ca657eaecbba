"""Batches of Gymnasium environments."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import optree
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import OrderEnforcing, TimeLimit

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
from rljob.envs.vector_factories import lane_of
from rljob.envs.wrapper_statistics import normalizers
from rljob.spaces import Tree


class _SingleAgent(EnvBatch):
    def __init__(self, name: str, groups: Mapping[str, Group], count: int) -> None:
        super().__init__(name, groups, count)
        [(self._policy, self._group)] = groups.items()

    def _start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The reward and the two flags of a reset, which is as if every episode had just ended."""
        self.ended = np.ones(self.count, bool)
        return np.zeros(self.count), ~self.ended, ~self.ended

    def _result(
        self, observation: Tree, reward: Any, terminated: Any, truncated: Any, *rest: Any
    ) -> dict[str, Step]:
        first = self.ended
        terminated = self._numbers("terminated", terminated, bool, self.count)
        self.ended = terminated | self._numbers("truncated", truncated, bool, self.count)
        reward = self._numbers("the reward", reward, float, self.count)
        reward[first] = 0
        step = Step(observation, reward, terminated, first, ~self.ended, *rest)
        return {self._policy: self._checked(self._policy, step)}


class PlainBatch(_SingleAgent):
    """One Python object for each environment."""

    def __init__(self, name: str, groups: Mapping[str, Group], envs: Sequence[gym.Env]) -> None:
        super().__init__(name, groups, len(envs))
        self._envs = self._simulators = envs
        self.normalizers = list(filter(None, map(normalizers, envs)))
        bare, limits = zip(*map(_unlimited, envs), strict=True)
        self._steps: list[Callable[[Any], Any]] = [env.step for env in bare]
        self._limits, self._ages = np.array(limits), np.zeros(len(envs), np.int64)

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        self._ages.fill(0)
        pairs = zip(self._envs, seeds(seed, self.count), strict=True)
        observations, infos = self._columns([env.reset(seed=s) for env, s in pairs], RESET_RESULT)
        observation = self._stack(self._policy, observations)
        return self._result(observation, *self._start(), {}, infos.__getitem__)

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        batch, space = actions[self._policy], self._group.action_space
        sent = self._copy(self._policy, batch)
        # NumPy's integers, as Gymnasium's vector forms give: `contains` is slow with Python's own.
        each = batch if isinstance(space, gym.spaces.Discrete) else as_list(space, batch)
        calls = self._steps.copy()
        for lane in np.flatnonzero(self.ended).tolist():
            calls[lane] = partial(self._restart, self._envs[lane])
        results = list(map(operator.call, calls, each))
        observations, reward, terminated, cut, infos = self._columns(results, STEP_RESULT)
        self._ages = np.where(self.ended, 0, self._ages + 1)
        truncated = self._numbers("truncated", cut, bool, self.count) | (self._ages >= self._limits)
        executed = {}
        if any(infos):
            reports = {
                lane: info[EXECUTED_ACTION]
                for lane, info in enumerate(infos)
                if EXECUTED_ACTION in info and not self.ended[lane]
            }
            executed = self._reported(self._policy, sent, reports)
        observation = self._stack(self._policy, observations)
        return self._result(observation, reward, terminated, truncated, executed, infos.__getitem__)

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _restart(self, env: gym.Env, _: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        result = env.reset()
        if type(result) is not tuple or len(result) != 2 or type(result[1]) is not dict:
            self._columns([result], RESET_RESULT)
        return result[0], 0.0, False, False, result[1]


def _unlimited(env: gym.Env) -> tuple[gym.Env, float]:
    """Without `gym.make`'s own outer wrappers, whose work the batch does for all lanes at once."""
    limit = math.inf
    if type(env) is TimeLimit:
        limit, env = env._max_episode_steps, env.env
    return env.env if type(env) is OrderEnforcing else env, limit


class NativeBatch(_SingleAgent):
    """An environment's own vector form."""

    def __init__(self, name: str, groups: Mapping[str, Group], envs: VectorEnv) -> None:
        super().__init__(name, groups, envs.num_envs)
        self._envs, self._simulators = envs, [envs]
        self.normalizers = list(filter(None, [normalizers(envs)]))

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        result = self._envs.reset(seed=seeds(seed, 1)[0])
        [observation], [infos] = self._columns([result], RESET_RESULT)
        observation = self._conform(self._group.observation_space, observation, "observation")
        return self._result(observation, *self._start(), {}, lambda lane: lane_of(infos, lane))

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        batch = actions[self._policy]
        sent = self._copy(self._policy, batch)
        if isinstance(batch, list):
            batch = self._copy(self._policy, sent)
        result = self._columns([self._envs.step(batch)], STEP_RESULT)
        [observation], [reward], [terminated], [truncated], [infos] = result
        executed, self._infos = self._executed(sent, infos), infos
        observation = self._conform(self._group.observation_space, observation, "observation")
        return self._result(
            observation, reward, terminated, truncated, executed, lambda lane: lane_of(infos, lane)
        )

    def close(self) -> None:
        self._envs.close()

    def _conform(self, space: gym.Space, batch: Any, name: str) -> Tree:
        with self.blamed():
            return spaces.conform(space, batch, self.count, name)

    def _executed(self, sent: Tree, infos: Mapping[str, Any]) -> dict[int, Any]:
        if (reports := infos.get(EXECUTED_ACTION)) is None:
            return {}
        lanes = np.flatnonzero(np.logical_and(infos.get(f"_{EXECUTED_ACTION}", True), ~self.ended))
        # Gymnasium batches a Tuple in `info` as an array of objects.
        if isinstance(reports, np.ndarray) and reports.dtype == object:
            return self._reported(self._policy, sent, dict(zip(lanes, reports[lanes], strict=True)))
        batch = self._conform(self._group.action_space, reports, EXECUTED_ACTION)
        taken = optree.tree_map(lambda leaf: leaf[lanes], batch)
        return self._overrides(self._policy, sent, lanes, taken)
