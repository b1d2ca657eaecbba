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
from rljob.envs.attributes import TIME_LIMIT
from rljob.envs.batched.base import EXECUTED_ACTION, EnvBatch, Group, Step, as_list, seeds
from rljob.envs.normalizers import (
    observations as normalized,
    rewards as metered,
    wrapper_statistics,
)
from rljob.envs.results import NUMBERS, RESET_RESULT, STEP_RESULT
from rljob.envs.vectors import tensors
from rljob.envs.vectors.factories import AsNumpy, lane_of
from rljob.spaces import Tree

_MISFITS = (TypeError, ValueError, OverflowError, RuntimeError)


class _SingleAgent(EnvBatch):
    def __init__(self, name: str, groups: Mapping[str, Group], count: int, simulators: Any) -> None:
        super().__init__(name, groups, count)
        [(self._policy, self._group)] = groups.items()
        self._no, self._yes = np.zeros(count, bool), np.ones(count, bool)
        """The flags of a step at which nothing happens. Most steps of a small batch are such."""
        self._simulators = simulators
        for env in simulators if self._group.raw.observations else ():
            normalized.switch_off(env)
        self.normalizers = wrapper_statistics.running(simulators)
        self._is_metered = any(list(map(metered.tap, simulators)))
        if self._is_metered:
            # So that no other batch pays for a test at each step.
            self.step = partial(self._metered_step, self.step)  # type: ignore[method-assign]

    def _metered_step(self, inner: Callable[..., dict[str, Step]], actions: Any) -> dict[str, Step]:
        step, earned = inner(actions)[self._policy], self._earned()
        earned = np.where(np.isnan(earned) | step.first, step.reward, earned)
        reward = earned if self._group.raw.rewards else step.reward
        return {self._policy: step._replace(reward=reward, earned=earned)}

    def _earned(self) -> np.ndarray:
        return np.concatenate(list(map(metered.take, self._simulators)))

    def _start(self, observation: Tree, info: Callable[[int], Any]) -> dict[str, Step]:
        if self._is_metered:
            self._earned()
        self.ended = self._no
        step = Step(observation, np.zeros(self.count), self._no, self._yes, self._yes, {}, info)
        return {self._policy: step}

    def _result(
        self,
        observation: Tree,
        rewards: Any,
        terminated: np.ndarray,
        truncated: np.ndarray,
        executed: Mapping[int, Any],
        info: Callable[[int], Any],
    ) -> dict[str, Step]:
        first, ended = self.ended, terminated | truncated
        reward = self._numbers("the reward", rewards, float, self.count)
        reward[first] = 0
        self.ended = ended if np.count_nonzero(ended) else self._no
        step = Step(
            observation, self._check_reward(reward), terminated, first, ~ended, executed, info
        )
        return {self._policy: step}


class PlainBatch(_SingleAgent):
    """One Python object for each environment."""

    def __init__(self, name: str, groups: Mapping[str, Group], envs: Sequence[gym.Env]) -> None:
        super().__init__(name, groups, len(envs), envs)
        self._steps: list[Callable[[Any], Any]] = [_unlimited(env)[0].step for env in envs]
        self._limits = _limits_of(envs)
        self._deadlines = self._limits.copy()
        self._stack = self._stackers[self._policy]
        self._takes_rows = _takes_rows(self._group.action_space)

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        self._time, self._deadlines = 0, self._limits.copy()
        self._next_deadline = float(self._deadlines.min())
        """No episode reaches its limit before this time."""
        results = list(map(_first_reset, self._simulators, seeds(seed, self.count)))
        observations, infos = self._columns(results, RESET_RESULT)
        return self._start(self._blamed(self._stack, observations), infos.__getitem__)

    def set_attributes(self, values: Mapping[str, float]) -> None:
        """A new time limit also holds for the episodes that are going on."""
        super().set_attributes(values)
        if not values.keys().isdisjoint(TIME_LIMIT):
            before, self._limits = self._limits, _limits_of(self._simulators)
            changed = self._limits != before
            self._deadlines[changed] += self._limits[changed] - before[changed]
            self._next_deadline = float(self._deadlines.min())

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        batch = actions[policy := self._policy]
        sent = self._copy(policy, batch)
        each = batch if self._takes_rows else as_list(self._group.action_space, batch)
        self._time += 1
        goes_on = self.ended is self._no
        results = list(map(operator.call, self._steps if goes_on else self._with_restarts(), each))
        if goes_on and self._time < self._next_deadline and (step := self._uneventful(results)):
            return {policy: step}
        return self._eventful(results, sent)

    def _eventful(self, results: list[Any], sent: Tree) -> dict[str, Step]:
        observations, rewards, ends, cuts, infos = self._columns(results, STEP_RESULT)
        terminated = self._numbers("terminated", ends, bool, self.count)
        truncated = self._numbers("truncated", cuts, bool, self.count)
        if self._time >= self._next_deadline:
            truncated |= self._deadlines <= self._time
            self._next_deadline = float(self._deadlines.min())
        executed = self._executed_in(self._policy, sent, infos, self.ended) if any(infos) else {}
        observation = self._blamed(self._stack, observations)
        return self._result(
            observation, rewards, terminated, truncated, executed, infos.__getitem__
        )

    def _uneventful(self, results: list[Any]) -> Step | None:
        """None unless all is in its usual form, no episode ends, and no action is overridden."""
        try:
            observations, rewards, ends, cuts, infos = zip(*results, strict=True)
            if any(ends) or any(cuts):
                return None
            for info in infos:
                if type(info) is not dict or EXECUTED_ACTION in info:
                    return None
            reward = np.array(rewards, float)
            if reward.ndim > 1 or not math.isfinite(math.fsum(rewards)):
                return None
            observation = self._stack(observations)
        except _MISFITS:
            return None
        return Step(observation, reward, self._no, self._no, self._yes, {}, infos.__getitem__)

    def _with_restarts(self) -> list[Callable[[Any], Any]]:
        calls, [lanes] = self._steps.copy(), self.ended.nonzero()
        self._deadlines[lanes] = self._time + self._limits[lanes]
        for lane in lanes.tolist():
            calls[lane] = partial(self._restart, self._simulators[lane])
        return calls

    def _restart(self, env: gym.Env, _: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        result = env.reset()
        if type(result) is not tuple or len(result) != 2 or type(result[1]) is not dict:
            self._columns([result], RESET_RESULT)
        return result[0], 0.0, False, False, result[1]


class SoleBatch(PlainBatch):
    """One environment that shows a Box of floats, whose result need not be regrouped by field."""

    def __init__(self, name: str, groups: Mapping[str, Group], envs: Sequence[gym.Env]) -> None:
        super().__init__(name, groups, envs)
        [self._step], space = self._steps, self._group.observation_space
        self._shape, self._dtype = space.shape, space.dtype

    @staticmethod
    def suits(group: Group, count: int) -> bool:
        _, seen, action = group
        is_floats = isinstance(seen, gym.spaces.Box) and seen.dtype.kind == "f"
        return count == 1 and is_floats and _takes_rows(action)

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        batch, no = actions[self._policy], self._no
        if self.ended is not no or self._time + 1 >= self._next_deadline or type(batch) is list:
            return super().step(actions)
        sent = batch.copy()
        self._time += 1
        result = self._step(batch[0])
        try:
            seen, reward, terminated, truncated, info = result
            if not (terminated or truncated or type(info) is not dict or EXECUTED_ACTION in info):
                seen = np.array(seen, self._dtype)
                is_usual = seen.shape == self._shape and isinstance(reward, NUMBERS)
                if is_usual and math.isfinite(reward) and spaces.is_finite(seen):
                    rewards, infos = np.array((reward,), float), (info,)
                    step = Step(seen[None], rewards, no, no, self._yes, {}, infos.__getitem__)
                    return {self._policy: step}
        except _MISFITS:
            pass
        return self._eventful([result], sent)


def _takes_rows(space: gym.Space) -> bool:
    """NumPy's integers too, as vector forms give: `contains` is slow with Python's own."""
    return isinstance(space, gym.spaces.Discrete) or bool(space.shape)


def _first_reset(env: gym.Env, seed: int) -> Any:
    """An environment may draw from its spaces, whose generators Gymnasium does not seed."""
    inner = env.unwrapped
    for offset, kind in enumerate(("observation_space", "action_space"), 1):
        if isinstance(space := getattr(inner, kind, None), gym.Space):
            space.seed(seed + offset * 2**30)
    return env.reset(seed=seed)


def _limits_of(envs: Sequence[gym.Env]) -> np.ndarray:
    return np.array([_unlimited(env)[1] for env in envs], float)


def _unlimited(env: gym.Env) -> tuple[gym.Env, float]:
    """Without `gym.make`'s own outer wrappers, whose work the batch does for all lanes at once."""
    limit = math.inf
    if type(env) is TimeLimit:
        limit, env = env._max_episode_steps, env.env
    return env.env if type(env) is OrderEnforcing else env, limit


class NativeBatch(_SingleAgent):
    """An environment's own vector form."""

    def __init__(self, name: str, groups: Mapping[str, Group], envs: VectorEnv) -> None:
        super().__init__(name, groups, envs.num_envs, [envs])
        self._envs, self._on_device = envs, False
        self._check = spaces.Checker(self._group.observation_space, "observation")

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        result = self._envs.reset(seed=seeds(seed, 1)[0])
        [observation], [infos] = self._columns([result], RESET_RESULT)
        return self._start(self._blamed(self._observed, observation), partial(lane_of, infos))

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        batch = actions[self._policy]
        sent = self._copy(self._policy, batch)
        if isinstance(batch, list):
            batch = self._copy(self._policy, sent)
        result = self._columns([self._envs.step(batch)], STEP_RESULT)
        [observation], [reward], [terminated], [truncated], [infos] = result
        executed, self._infos = self._executed(sent, infos), infos
        observation = self._blamed(self._observed, observation)
        terminated = self._numbers("terminated", terminated, bool, self.count)
        truncated = self._numbers("truncated", truncated, bool, self.count)
        info = partial(lane_of, infos)
        return self._result(observation, reward, terminated, truncated, executed, info)

    def keep_on_device(self) -> bool:
        """Wrappers take arrays, so it must have none."""
        envs = self._envs
        if isinstance(envs, AsNumpy) and envs.device is not None and envs.device.type != "cpu":
            self._on_device = envs.keeps_observations = True
        return self._on_device

    def for_evaluation(self) -> EnvBatch:
        if isinstance(self._envs, AsNumpy):
            self._on_device = self._envs.keeps_observations = False
        return self

    def _observed(self, batch: Any) -> Tree:
        if self._on_device:
            return tensors.conform(self._group.observation_space, batch, self.count, "observation")
        copy = spaces.conform(self._group.observation_space, batch, self.count, "observation")
        self._check(copy)
        return copy

    def _executed(self, sent: Tree, infos: Mapping[str, Any]) -> dict[int, Any]:
        if (reports := infos.get(EXECUTED_ACTION)) is None:
            return {}
        counts = np.logical_and(infos.get(f"_{EXECUTED_ACTION}", True), ~self.ended)
        # Gymnasium batches a Tuple in `info` as an array of objects.
        if isinstance(reports, np.ndarray) and reports.dtype == object:
            each = [{EXECUTED_ACTION: report} for report in reports]
            return self._executed_in(self._policy, sent, each, ~counts)
        space, lanes = self._group.action_space, np.flatnonzero(counts)
        batch = self._blamed(spaces.conform, space, reports, self.count, EXECUTED_ACTION)
        taken = optree.tree_map(lambda leaf: leaf[lanes], batch)
        return self._overrides(self._policy, sent, lanes, taken)
