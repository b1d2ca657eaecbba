"""The rewards that enter `NormalizeReward`, which are what returns are counted in."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from rljob.envs.layers import innermost, layers, on_members


class _Meter:
    """It adds rewards up, since a wrapper above may take several steps for one."""

    env: Any
    total: Any = 0.0

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.total = self.total + np.ravel(result[1]).astype(float)
        return result


class _OfOne(_Meter, gym.Wrapper):
    pass


class _OfVector(_Meter, gym.vector.VectorWrapper):
    pass


def tap(env: Any) -> bool:
    """Puts a meter under the innermost such wrapper, and tells whether there is one."""
    inner = innermost(env)
    if isinstance(inner, VectorEnv) and any(on_members(inner, tap)):
        return True
    for layer in reversed(list(layers(env))):
        if "return_rms" in (own := getattr(layer, "__dict__", {})) and "env" in own:
            layer.env = (_OfVector if isinstance(layer.env, VectorEnv) else _OfOne)(layer.env)
            return True
    return False


def take(env: Any) -> np.ndarray:
    """What it, or each member of a vector, has earned since the last call. NaN has no meter."""
    for layer in layers(env):
        if isinstance(layer, _Meter):
            total, layer.total = layer.total, 0.0
            return np.zeros(getattr(layer, "num_envs", 1)) + total  # type: ignore[no-any-return]
    members = on_members(layer, take) if isinstance(layer, VectorEnv) else []
    return np.concatenate(members) if members else np.full(1, np.nan)


class Earned(gym.Wrapper):
    """Gives the rewards that the meter of an environment has counted."""

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        take(self.env)
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation, take(self.env).item(), terminated, truncated, info
