"""A small task whose observation is a Dict with parts of three kinds."""

from typing import Any

import gymnasium as gym
import numpy as np

_MOVES = np.array([[0.1, 0], [-0.1, 0], [0, 0.1], [0, -0.1]], np.float32)
_DOORS = np.array([[0.8, 0.8], [0.8, -0.8], [-0.8, 0.8], [-0.8, -0.8]], np.float32)
_REACH, _SHIFT = 0.15, 200


class Courier(gym.Env):
    """Walks round a square, and is paid for each door that it reaches with a parcel for it."""

    def __init__(self) -> None:
        self.action_space = gym.spaces.Discrete(len(_MOVES))
        self.observation_space = gym.spaces.Dict(
            position=gym.spaces.Box(-1, 1, (2,)),
            parcels=gym.spaces.MultiBinary(len(_DOORS)),
            heading=gym.spaces.Discrete(len(_MOVES)),
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._position = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        self._parcels, self._steps = np.ones(len(_DOORS), bool), 0
        return self._observe(0), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._position = (self._position + _MOVES[action]).clip(-1, 1)
        delivered = self._parcels & (abs(_DOORS - self._position).max(1) < _REACH)
        self._parcels, self._steps = self._parcels & ~delivered, self._steps + 1
        ends = not self._parcels.any(), self._steps == _SHIFT
        return self._observe(action), float(delivered.sum()), *ends, {}

    def _observe(self, heading: int) -> dict[str, Any]:
        parcels = self._parcels.astype(np.int8)
        return {"position": self._position, "parcels": parcels, "heading": heading}
