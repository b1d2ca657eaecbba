"""A simulator that takes time and no CPU, as one on other cores would."""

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
