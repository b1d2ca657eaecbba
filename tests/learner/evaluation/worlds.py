"""Tiny environments in which it is known what a policy earns."""

import time
from functools import partial
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

from tests.support import train

ROUNDS = {"ppo": {"unrollLength": 16, "batchSize": 64, "epochs": 1}}


def train_in(folder, world, kwargs=(), keys=(), **spec):
    environment = {"factory": f"{__name__}:{world}", "kwargs": dict(kwargs), "infoMetrics": [*keys]}
    small = {"algorithm": ROUNDS, "actors": {"envsPerActor": 8}, "learner": {"compile": False}}
    return train(folder, environment, **small | spec)


class Noise(gym.Env):
    """An episode of one step earns `mean`, give or take `deviation`, whatever the policy does."""

    observation_space = action_space = Discrete(2)

    def __init__(self, mean=0.0, deviation=22.0):
        self.mean, self._deviation = mean, deviation

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.np_random.normal(self.mean, self._deviation), True, False, {}


class Alternate(Noise):
    """It pays for changing the action, and shows nothing, so only drawn actions earn anything."""

    def reset(self, *, seed=None, options=None):
        self._actions = []
        return 0, {}

    def step(self, action):
        self._actions.append(action)
        changed = len(set(self._actions[-2:])) - 1
        return 0, float(changed), len(self._actions) == 5, False, {}


class WarmsUp(Noise):
    """It pays only once it has been played in, as if it kept statistics of its own."""

    observation_space, _played = Box(0, 1, (1,)), False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        reward, self._played = float(self._played), True
        return np.zeros(1, np.float32), reward, True, False, {}


class Rota(Noise):
    """It ignores its seed, and pays 0, 1, 2 and 3 in turn."""

    _day = -1

    def step(self, action):
        self._day += 1
        return 0, float(self._day % 4), True, False, {}


class _SeededOnce(Noise):
    def __init__(self, seed):
        super().__init__()
        self.np_random = np.random.default_rng(seed)

    def reset(self, *, seed=None, options=None):
        return 0, {}


def seeded_once(num_envs, seed):
    return gym.vector.SyncVectorEnv([partial(_SeededOnce, [seed, i]) for i in range(num_envs)])


class Costly(Noise):
    """It pays its action, and `info` has a `cost` only if that is above 0.1."""

    observation_space, action_space = Discrete(1), Box(-np.inf, np.inf, (1,))

    def step(self, action):
        push = float(action[0])
        return 0, push, True, False, {"cost": push} if push > 0.1 else {}


class Endless(Noise):
    def step(self, action):
        return 0, self.mean, False, False, {}


class Licensed(Noise):
    """No more than eight may be open at once."""

    seats: ClassVar[set] = set()

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        if len(self.seats) == 8:
            raise RuntimeError("no licence is left")
        self.seats.add(self)

    def close(self):
        self.seats.discard(self)


class Tiring(Noise):
    """Those that are made after `sound` others fail, or take `seconds` for a step."""

    made = 0

    def __init__(self, sound, seconds=None):
        super().__init__()
        Tiring.made += 1
        self._is_sound, self._seconds = Tiring.made <= sound, seconds

    def step(self, action):
        if self._is_sound:
            return super().step(action)
        if self._seconds is None:
            raise RuntimeError("worn out")
        time.sleep(self._seconds)
        return 0, 0.0, False, False, {}
