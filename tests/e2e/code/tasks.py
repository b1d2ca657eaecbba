"""The environments that the tests put in a ConfigMap."""

import time

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv


class Echo(gym.Env):
    """Pays 1 for naming the light that is on. A random policy earns 2.5 of 10."""

    observation_space = gym.spaces.Box(0, 1, (4,), np.float32)
    action_space = gym.spaces.Discrete(4)

    def __init__(self, step_seconds=0.0, breaks=False):
        self.step_seconds = step_seconds
        self.breaks = breaks

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.switch(), {}

    def step(self, action):
        if self.breaks:
            raise RuntimeError("the bulb has blown")
        if self.step_seconds:
            time.sleep(self.step_seconds)
        reward = float(action == self.light)
        self.steps += 1
        return self.switch(), reward, self.steps == 10, False, {"right": reward}

    def switch(self):
        self.light = self.np_random.integers(4)
        return np.eye(4, dtype=np.float32)[self.light]


class Wage(Echo):
    """An episode earns `pay`, whatever is done in it."""

    def __init__(self, pay=1):
        super().__init__(step_seconds=0.002)
        self.pay = pay

    def step(self, action):
        observation, _, ends, *rest = super().step(action)
        return observation, self.pay * ends, ends, *rest


def with_a_dial(env):
    """Adds a continuous action that does nothing, so that a job has every metric."""
    space = gym.spaces.Tuple([env.action_space, gym.spaces.Box(-1, 1)])
    return gym.wrappers.TransformAction(env, lambda action: action[0], space)


def licensed(api_key, account):
    # Backwards, since the test looks for the key in all that the job stores, this file included.
    if (api_key[::-1], account) != ("1174-pu-edam", "ann"):
        raise ConnectionError("the licence is not known")
    return Echo()


def seated(index):
    print("seat", index, flush=True)
    return Echo(step_seconds=0.05)


class SlowCartPole(CartPoleEnv):
    """It leaves the cores to the pods that are starting."""

    def __init__(self, step_seconds):
        super().__init__()
        self.step_seconds = step_seconds

    def step(self, action):
        time.sleep(self.step_seconds)
        return super().step(action)


gym.register("Echo-v0", entry_point=Echo)
gym.register("SlowCartPole-v0", entry_point=SlowCartPole, max_episode_steps=500)
