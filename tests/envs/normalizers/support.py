"""A task that needs its observations normalised, under wrappers in every place."""

from functools import partial

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv


class Gauge(gym.Env):
    """Twice, say whether the episode's reading is high. Each right answer earns 50."""

    observation_space, action_space = Box(0, 999, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._high, self._age = int(self.np_random.integers(2)), 0
        return self._seen(), {}

    def step(self, action):
        self._age += 1
        return self._seen(), 50.0 * (action == self._high), self._age == 2, False, {}

    def _seen(self):
        return np.float32([700 + 40 * self._high + self.np_random.normal()])


class Twice(gym.Wrapper):
    def step(self, action):
        first, (seen, second, *rest) = self.env.step(action)[1], self.env.step(action)
        return seen, first + second, *rest


def _transformed(function):
    return lambda env: wrappers.TransformObservation(env, function, env.observation_space)


LAYERS = {
    "observations": wrappers.NormalizeObservation,
    "rewards": wrappers.NormalizeReward,
    "clip": _transformed(lambda seen: seen.clip(-3, 3)),
    "tanh": _transformed(np.tanh),
    "floor": _transformed(lambda seen: np.maximum(seen, -3)),
    "flatten": wrappers.FlattenObservation,
    "stack": partial(wrappers.FrameStackObservation, stack_size=2),
    "same": type("Same", (gym.Wrapper,), {}),
    "twice": Twice,
    "clip rewards": partial(wrappers.ClipReward, min_reward=-0.1, max_reward=0.1),
    "all observations": wrappers.vector.NormalizeObservation,
    "all rewards": wrappers.vector.NormalizeReward,
    "all clip": lambda envs: wrappers.vector.TransformObservation(envs, lambda x: x.clip(-3, 3)),
    "all tanh": lambda envs: wrappers.vector.TransformObservation(envs, np.tanh),
    "all flatten": wrappers.vector.FlattenObservation,
}
VECTORS = {
    "sync": SyncVectorEnv,
    "async": AsyncVectorEnv,
    "same step": partial(SyncVectorEnv, autoreset_mode="SameStep"),
}


def one(names, env=None):
    env = env or Gauge()
    for name in names:
        env = LAYERS[name](env)
    return env


def many(num_envs, names):
    place = next(index for index, name in enumerate(names) if name in VECTORS)
    vector = VECTORS[names[place]]([partial(one, names[:place])] * num_envs)
    return one(names[place + 1 :], vector)


def section(stack):
    """Of the manifest, for layers that are listed from the inside, as in `rewards, sync`."""
    names = stack.split(", ")
    factory = "one" if VECTORS.keys().isdisjoint(names) else "many"
    return {"factory": f"{__name__}:{factory}", "kwargs": {"names": names}}
