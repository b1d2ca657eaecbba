"""Simulators that say who they are, and fail when they are told to. They need no torch."""

import os
import random
import signal
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Text


class Clock(gym.Env):
    """It shows its index, its episode's age and its last action, and notes its life in `log`.

    `faults` names what happens, by index, at the third step of the first copy with that index.
    """

    observation_space, action_space = Box(-99, 99, (3,)), Box(-1, 1, ())

    def __init__(self, index, log=None, seconds=(0,), faults=None):
        self._index, self._log, self._seconds = index, log and Path(log), seconds
        is_first = not (self._log and self._log.exists() and f"start {index} " in self._lines())
        self._fault, self._steps = is_first and (faults or {}).get(str(index)), 0
        self._note("start")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._age = 0
        return np.array([self._index, 0, self.np_random.random()], np.float32), {}

    def step(self, action):
        self._age, self._steps = self._age + 1, self._steps + 1
        time.sleep(random.SystemRandom().random() * self._seconds[self._index % len(self._seconds)])
        if self._steps == 3 and self._fault:
            FAULTS[self._fault]()
        seen = np.array([self._index, self._age, action], np.float32)
        return seen, 0.1 + 0.01 * float(action), self._age == 5 + self._index, False, {"cost": 2}

    def close(self):
        self._note("close")

    def _lines(self):
        return self._log.read_text()

    def _note(self, event):
        if self._log:
            with self._log.open("a") as file:
                file.write(f"{event} {self._index} {os.getpid()} {'torch' in sys.modules}\n")


FAULTS = {
    "crash": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "raise": lambda: 1 / 0,
    "hang": lambda: time.sleep(99),
}


def unnumbered(log=None, seconds=(0,)):
    return Clock(0, log, seconds)


class Shielded(gym.Env):
    """It takes the action 0 whatever it is sent, and has a level that it shows."""

    observation_space = Dict(level=Box(0, 99, ()), mission=Text(9))
    action_space, level = Discrete(3), 1

    def reset(self, *, seed=None, options=None):
        return {"level": self.level, "mission": "go"}, {}

    def step(self, action):
        return {"level": self.level, "mission": "stop"}, 1, True, False, {"executed_action": 0}
