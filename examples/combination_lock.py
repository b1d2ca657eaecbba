"""A task that random exploration cannot solve, and a curriculum that follows the return."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

import rljob

DIGITS = 16


class CombinationLock(gym.Env):
    """Only the whole combination pays, and a wrong digit ends the episode.

    An episode starts with `level` digits left to enter. Guessing all 16 works once in 4 billion.
    """

    observation_space = Discrete(DIGITS + 1)
    action_space = Discrete(4)
    _combination = np.random.default_rng(0).integers(4, size=DIGITS + 1)

    def __init__(self, level: float = DIGITS) -> None:
        self.level = float(level)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._left = round(self.level)
        return self._left, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        right = bool(action == self._combination[self._left])
        self._left -= right
        return self._left, float(not self._left), not (right and self._left), False, {}


class Promote(rljob.Callback):
    """Adds a digit whenever most of the latest episodes have opened the lock."""

    def __init__(self, share: float = 0.8, patience: int = 2000) -> None:
        self._share, self._patience = share, patience
        self._level, self._promoted_at = 1, 0

    def after_update(self, training: rljob.Training) -> None:
        waited = training.env_steps - self._promoted_at >= self._patience
        if waited and self._level < DIGITS and fmean(training.recent_returns(50)) >= self._share:
            self._level, self._promoted_at = self._level + 1, training.env_steps
        training.set("environment.level", self._level)

    def state_dict(self) -> dict[str, Any]:
        return {"level": self._level, "promoted_at": self._promoted_at}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._level, self._promoted_at = state["level"], state["promoted_at"]
