"""Small environments that behave, or misbehave, in one known way."""

import contextlib
import ctypes
import signal
import subprocess
import time
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Text


class Counted(gym.Env):
    """Episodes of random length, ended either way. It adds a byte to `tally` at every step."""

    observation_space = Box(0, 100, (1,))
    action_space = Discrete(2)

    def __init__(self, tally=None, sleep=0.0):
        self._tally, self._sleep = tally, sleep

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._left = int(self.np_random.integers(1, 12))
        return np.array([self._left], np.float32), {}

    def step(self, action):
        time.sleep(self._sleep)
        if self._tally:
            with Path(self._tally).open("ab") as file:
                file.write(b".")
        self._left -= 1
        ended, by_limit = self._left == 0, bool(self.np_random.integers(2))
        info = {"luck": 7.0} if ended else {}
        observation = np.array([self._left], np.float32)
        return observation, 3.0, ended and not by_limit, ended and by_limit, info


class Endless(gym.Env):
    """One state that pays `reward` for ever, cut by a time limit or ended after `steps`."""

    observation_space = Discrete(1)
    action_space = Discrete(2)

    def __init__(self, steps, terminates=False, reward=1.0):
        self._steps, self._terminates, self._reward = steps, terminates, reward

    def reset(self, *, seed=None, options=None):
        self._time = 0
        return 0, {}

    def step(self, action):
        self._time += 1
        ended = self._time == self._steps
        return 0, self._reward, ended and self._terminates, ended and not self._terminates, {}


class Faulty(Counted):
    def __init__(self, fault, after=50):
        super().__init__()
        self._fault, self._until_fault = fault, after
        if fault == "spawn":
            subprocess.Popen(["sleep", "100"])

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self._until_fault -= 1
        if self._until_fault < 0:
            if self._fault == "raise":
                raise ZeroDivisionError("the simulator's own trouble")
            if self._fault == "segfault":
                ctypes.string_at(0)
            if self._fault == "spin":
                # Holds the interpreter's lock, as a native simulator may.
                ctypes.PyDLL(None).sleep(3600)
            if self._fault == "freeze":
                signal.raise_signal(signal.SIGSTOP)
            if self._fault == "hang":
                time.sleep(3600)
            reward = float("nan")
        return observation, reward, *rest


class Cursed(Counted):
    """The one environment that finds the file `curse` removes it, and pays a NaN."""

    def __init__(self, curse):
        super().__init__()
        self._curse = curse

    def step(self, action):
        observation, reward, *rest = super().step(action)
        with contextlib.suppress(FileNotFoundError):
            Path(self._curse).unlink()
            reward = float("nan")
        return observation, reward, *rest


class Debugged(Counted):
    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 50:
            warnings.warn("about to stop", stacklevel=1)
        if self.steps == 3000:
            breakpoint()
        return super().step(action)


class Signs(gym.Env):
    """A picture's colour and an instruction decide the right one of two actions."""

    observation_space = Dict(picture=Box(0, 255, (36, 48, 3), np.uint8), instruction=Text(32))
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        colour, opposite = self.np_random.integers(2, size=2)
        self._right = colour ^ opposite
        picture = np.zeros((36, 48, 3), np.uint8)
        picture[..., colour] = 255
        instruction = "do the opposite" if opposite else "follow the sign"
        self._seen = {"picture": picture, "instruction": instruction}
        return self._seen, {}

    def step(self, action):
        return self._seen, float(action == self._right), True, False, {}
