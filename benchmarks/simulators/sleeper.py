"""A simulator that takes time and no CPU, as one on other cores would."""

import random
import time
from typing import Any

import gymnasium as gym


class Sleeping(gym.Wrapper):
    def __init__(self, env: gym.Env, seconds: float) -> None:
        super().__init__(env)
        self._seconds = seconds

    def step(self, action: Any) -> Any:
        time.sleep(self._seconds)
        return self.env.step(action)


class Uneven(gym.Wrapper):
    """Most steps take `seconds`, and a `share` of them `long_seconds`."""

    def __init__(self, env: gym.Env, seconds: float, long_seconds: float, share: float) -> None:
        super().__init__(env)
        self._seconds, self._share, self._random = (seconds, long_seconds), share, random.Random()

    def step(self, action: Any) -> Any:
        time.sleep(self._seconds[self._random.random() < self._share])
        return self.env.step(action)
