"""Factories that make many environments at once, as a Gymnasium `VectorEnv`."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import optree
from gymnasium.vector import AutoresetMode, VectorEnv

from rljob import spaces
from rljob._runtime.user_code.imports import call
from rljob.envs.layers import layers
from rljob.envs.vectors.autoreset import FINAL_OBSERVATION, MODE, mode_of, resets_at_once
from rljob.envs.vectors.tensors import as_arrays, is_tensor
from rljob.errors import InputError

COUNT, SEED, INDEX = "num_envs", "seed", "index"
"""The parameters of a factory that rljob fills in."""


def parameters(factory: Any) -> set[str]:
    try:
        return set(inspect.signature(factory).parameters)
    except (ValueError, TypeError):
        # A compiled function may have no signature, and what is not a function is refused later.
        return set()


def call_factory(
    name: str, factory: Callable[..., Any], kwargs: Mapping[str, Any], count: int, seed: int
) -> VectorEnv | None:
    """None if it is not a vector factory, which only a call can tell."""
    if COUNT not in (takes := parameters(factory)):
        return None
    # EnvPool, for one, takes its seed when it is made and ignores that of `reset`.
    own = {COUNT: count} | ({SEED: seed} if SEED in takes else {})
    envs = call(name, factory, kwargs=own | dict(kwargs))
    if isinstance(envs, gym.Env) and getattr(envs.unwrapped, "is_vector_env", False):
        envs = AsVector(envs)
    if not isinstance(envs, VectorEnv):
        getattr(envs, "close", lambda: None)()
        return None
    for key, field in ((COUNT, "actors.envsPerActor"), (SEED, "spec.seed")):
        if key in kwargs and key in own:
            raise InputError(f"environment.kwargs: rljob passes {key} to {name}, so set {field}")
    if envs.num_envs != count:
        raise InputError(f"{name} was asked for {count} environments, and made {envs.num_envs}")
    if mode_of(envs) == AutoresetMode.DISABLED:
        raise InputError(f"{name} must reset by itself: its autoreset_mode is Disabled")
    return envs


def device_of(envs: VectorEnv) -> Any:
    """That of its tensors, which only a reset shows. None if it speaks arrays."""
    speaker = next(layer for layer in layers(envs) if isinstance(layer, AsNumpy))
    speaker.device = _device_in(speaker.env.reset(seed=0))
    return speaker.device


def _device_in(result: Any) -> Any:
    return next((leaf.device for leaf in optree.tree_leaves(result) if is_tensor(leaf)), None)


class AsVector(VectorEnv):
    """Isaac Lab's environments are vectors with same-step autoreset, but are of `gymnasium.Env`."""

    def __init__(self, envs: Any) -> None:
        self._env, inner = envs, envs.unwrapped
        self.metadata = {MODE: AutoresetMode.SAME_STEP} | dict(envs.metadata)
        self.num_envs, self.render_mode = inner.num_envs, envs.render_mode
        self.observation_space, self.action_space = envs.observation_space, envs.action_space
        self.single_observation_space = inner.single_observation_space
        self.single_action_space = inner.single_action_space

    def reset(self, **kwargs: Any) -> Any:
        return self._env.reset(**kwargs)

    def step(self, actions: Any) -> Any:
        return self._env.step(actions)

    def render(self) -> Any:
        return (self._env.render(),)

    def close_extras(self, **kwargs: Any) -> None:
        self._env.close()


class AsNumpy(gym.vector.VectorWrapper):
    """Speaks arrays for environments that may speak torch tensors, on any device."""

    device: Any = None
    keeps_observations = False
    """It leaves those as they are."""

    def reset(self, **kwargs: Any) -> Any:
        result = self.env.reset(**kwargs)
        self.device = _device_in(result)
        return self._as_arrays(result)

    def step(self, actions: Any) -> Any:
        if self.device is not None:
            tensor = sys.modules["torch"].tensor
            actions = optree.tree_map(lambda leaf: tensor(leaf).to(self.device), actions)
        return self._as_arrays(self.env.step(actions))

    def _as_arrays(self, result: Any) -> Any:
        if self.device is None:
            return result
        if not self.keeps_observations:
            return as_arrays(result)
        observations, *numbers, infos = result
        final = {key: infos[key] for key in FINAL_OBSERVATION if key in infos}
        others = {key: value for key, value in infos.items() if key not in final}
        return observations, *as_arrays(numbers), as_arrays(others) | final


class OneOfVector(gym.Env):
    """A batch of one as a plain environment, so that it is exactly that of training."""

    def __init__(self, envs: VectorEnv) -> None:
        self.vector = self._env = envs
        self.metadata, self.render_mode = envs.metadata, envs.render_mode
        self.observation_space = envs.single_observation_space
        self.action_space = envs.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observations, infos = self.vector.reset(seed=seed)
        return self._observed(observations), lane_of(infos, 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = spaces.stack(self.action_space, [action], "the action")
        observations, reward, terminated, truncated, infos = self.vector.step(actions)
        info = lane_of(infos, 0)
        if (terminated[0] or truncated[0]) and resets_at_once(self.vector):
            observations = last_observations(self.observation_space, infos, [0], self._last)
            info = last_info(infos, 0)
        ends = bool(terminated[0]), bool(truncated[0])
        return self._observed(observations), reward[0].item(), *ends, info

    def render(self) -> Any:
        frames = self.vector.render()
        return None if frames is None else frames[0]

    def close(self) -> None:
        self.vector.close()

    def _observed(self, batch: Any) -> Any:
        self._last = spaces.conform(self.observation_space, batch, 1, "observation")
        return spaces.unstack(self.observation_space, self._last)[0]


def lane_of(infos: Mapping[str, Any], lane: int) -> dict[str, Any]:
    """Gymnasium marks the lanes that have a key in a second array, named with an underscore."""
    return {
        key: values[lane]
        for key, values in infos.items()
        if (isinstance(values, list) or (isinstance(values, np.ndarray) and values.ndim))
        and lane < len(values)
        and (f"_{key}" not in infos or infos[f"_{key}"][lane])
    }


def last_info(infos: Mapping[str, Any], lane: int) -> dict[str, Any]:
    """With same-step autoreset, that of the episode which has just ended."""
    return lane_of(infos.get("final_info", infos), lane)


def last_observations(space: gym.Space, infos: Mapping[str, Any], lanes: Any, before: Any) -> Any:
    """The same for those lanes' observations. If they are not given, those `before` stand in."""
    final = next((infos[key] for key in FINAL_OBSERVATION if key in infos), None)
    if isinstance(final, np.ndarray) and final.dtype == object:
        return spaces.stack(space, list(final[lanes]), "final_obs")
    if final is not None:
        before = spaces.conform(space, final, len(optree.tree_leaves(before)[0]), "final_obs")
    return optree.tree_map(lambda leaf: leaf[lanes], before)
