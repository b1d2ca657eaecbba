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

_DICT = frozenset([dict])


class _SingleAgent(EnvBatch):
    def __init__(self, name: str, groups: Mapping[str, Group], count: int) -> None:
        super().__init__(name, groups, count)
        [(self._policy, self._group)] = groups.items()
        self._no, self._yes = np.zeros(count, bool), np.ones(count, bool)
        """The flags of a step at which nothing happens. Most steps of a small batch are such."""

    def _start(self, observation: Tree, info: Callable[[int], Any]) -> dict[str, Step]:
        self.ended = self._no
        step = Step(observation, np.zeros(self.count), self._no, self._yes, self._yes, {}, info)
        return {self._policy: self._checked(self._policy, step)}

    def _result(
        self,
        observation: Tree,
        rewards: Any,
        terminated: np.ndarray,
        truncated: np.ndarray,
        executed: Mapping[int, Any],
        info: Callable[[int], Any],
    ) -> dict[str, Step]:
        first, no = self.ended, self._no
        reward = self._numbers("the reward", rewards, float, self.count)
        if first is not no:
            reward[first] = 0
        if terminated is no and truncated is no:
            self.ended, valid = no, self._yes
        else:
            self.ended = terminated | truncated
            valid = ~self.ended
        step = Step(observation, reward, terminated, first, valid, executed, info)
        return {self._policy: self._checked(self._policy, step)}


class PlainBatch(_SingleAgent):
    """One Python object for each environment."""

    def __init__(self, name: str, groups: Mapping[str, Group], envs: Sequence[gym.Env]) -> None:
        super().__init__(name, groups, len(envs))
        self._envs = self._simulators = envs
        self.normalizers = list(filter(None, map(normalizers, envs)))
        bare, limits = zip(*map(_unlimited, envs), strict=True)
        self._steps: list[Callable[[Any], Any]] = [env.step for env in bare]
        self._limits = np.array(limits, float)
        space = self._group.action_space
        # NumPy's integers, as Gymnasium's vector forms give: `contains` is slow with Python's own.
        self._takes_rows = isinstance(space, gym.spaces.Discrete) or bool(space.shape)

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        self._time, self._deadlines = 0, self._limits.copy()
        self._next_deadline = float(self._deadlines.min())
        """No episode reaches its limit before this time."""
        pairs = zip(self._envs, seeds(seed, self.count), strict=True)
        observations, infos = self._columns([env.reset(seed=s) for env, s in pairs], RESET_RESULT)
        return self._start(self._stack(self._policy, observations), infos.__getitem__)

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        batch = actions[policy := self._policy]
        sent = self._copy(policy, batch)
        each = batch if self._takes_rows else as_list(self._group.action_space, batch)
        self._time += 1
        calls = self._steps if self.ended is self._no else self._with_restarts()
        results = list(map(operator.call, calls, each))
        terminated = truncated = self._no
        try:
            observations, rewards, ends, cuts, infos = zip(*results, strict=True)
            is_usual = not (any(ends) or any(cuts)) and _DICT.issuperset(map(type, infos))
        except (TypeError, ValueError, RuntimeError):
            is_usual = False
        if not is_usual:
            observations, rewards, ends, cuts, infos = self._columns(results, STEP_RESULT)
            terminated = self._numbers("terminated", ends, bool, self.count)
            truncated = self._numbers("truncated", cuts, bool, self.count)
        if self._time >= self._next_deadline:
            truncated = truncated | (self._deadlines <= self._time)
            self._next_deadline = float(self._deadlines.min())
        executed: Mapping[int, Any] = {}
        for info in infos:
            if EXECUTED_ACTION in info:
                executed = self._executed(sent, infos)
                break
        observation = self._stack(policy, observations)
        return self._result(
            observation, rewards, terminated, truncated, executed, infos.__getitem__
        )

    def _with_restarts(self) -> list[Callable[[Any], Any]]:
        calls, [lanes] = self._steps.copy(), self.ended.nonzero()
        self._deadlines[lanes] = self._time + self._limits[lanes]
        for lane in lanes.tolist():
            calls[lane] = partial(self._restart, self._envs[lane])
        return calls

    def _executed(self, sent: Tree, infos: Sequence[Mapping[str, Any]]) -> dict[int, Any]:
        reports = {
            lane: info[EXECUTED_ACTION]
            for lane, info in enumerate(infos)
            if EXECUTED_ACTION in info and not self.ended[lane]
        }
        return self._reported(self._policy, sent, reports)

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
        return self._start(observation, partial(lane_of, infos))

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        batch = actions[self._policy]
        sent = self._copy(self._policy, batch)
        if isinstance(batch, list):
            batch = self._copy(self._policy, sent)
        result = self._columns([self._envs.step(batch)], STEP_RESULT)
        [observation], [reward], [terminated], [truncated], [infos] = result
        executed, self._infos = self._executed(sent, infos), infos
        observation = self._conform(self._group.observation_space, observation, "observation")
        terminated = self._numbers("terminated", terminated, bool, self.count)
        truncated = self._numbers("truncated", truncated, bool, self.count)
        info = partial(lane_of, infos)
        return self._result(observation, reward, terminated, truncated, executed, info)

    def close(self) -> None:
        self._envs.close()

    def _conform(self, space: gym.Space, batch: Any, name: str) -> Tree:
        try:
            return spaces.conform(space, batch, self.count, name)
        except ValueError:
            with self.blamed():
                raise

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
