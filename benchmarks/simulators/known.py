"""Small tasks that each show one feature of an algorithm."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

Stepped = tuple[Any, float, bool, bool, dict[str, Any]]


class BitFlipping(gym.Env):
    """Andrychowicz et al. (2017): an action flips one bit, and only the whole goal is rewarded."""

    def __init__(self, bits: int = 15) -> None:
        self._bits, self.action_space = bits, Discrete(bits)
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = Dict({key: MultiBinary(bits) for key in keys})

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._goal = self.np_random.integers(2, size=(2, self._bits), dtype=np.int8)
        self._steps = 0
        return self._seen(), {}

    def step(self, action: int) -> Stepped:
        self._state[action] ^= 1
        self._steps += 1
        reward = float(self.compute_reward(self._state, self._goal, {}))
        is_won = reward == 0
        return self._seen(), reward, is_won, self._steps == self._bits, {"is_success": is_won}

    def compute_reward(self, achieved: np.ndarray, desired: np.ndarray, info: Any) -> Any:
        return (achieved == desired).all(-1) - 1.0

    def compute_terminated(self, achieved: np.ndarray, desired: np.ndarray, info: Any) -> Any:
        return (achieved == desired).all(-1)

    def _seen(self) -> dict[str, np.ndarray]:
        state, goal = self._state.copy(), self._goal.copy()
        return {"observation": state, "achieved_goal": state, "desired_goal": goal}


class Offers(gym.Env):
    """Ten offers, each worth between 0 and 1. To take one earns that, and costs 1."""

    observation_space: Any = Box(0, 1, (1,))
    action_space: Any = Discrete(2)
    STEPS = 10

    @classmethod
    def optimum(cls, limit: float) -> float:
        """It takes the best share of the offers that the limit allows."""
        return limit * (1 - limit / cls.STEPS / 2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        return self._next_offer(), {}

    def step(self, action: Any) -> Stepped:
        self._steps += 1
        reward, cost = self._outcome(action)
        return self._next_offer(), reward, False, self._steps == self.STEPS, {"cost": cost}

    def _outcome(self, action: Any) -> tuple[float, float]:
        return float(action * self._worth), float(action)

    def _next_offer(self) -> np.ndarray:
        self._worth = self.np_random.random()
        return np.array([self._worth], np.float32)


class Efforts(Offers):
    """The action is an effort, which earns the offer's worth times itself, and costs its square."""

    action_space = Box(0, 2, (1,))

    @classmethod
    def optimum(cls, limit: float) -> float:
        """The effort is in proportion to the worth, whose mean square is a third."""
        return float(np.sqrt(limit * cls.STEPS / 3))

    def _outcome(self, action: Any) -> tuple[float, float]:
        return float(action[0] * self._worth), float(action[0] ** 2)


class NoisySensors(gym.ObservationWrapper):
    """`sensors` have Gaussian noise, by each element's `deviations`. `true_state` has none."""

    def __init__(self, env: gym.Env, deviations: list[float], reveals: bool = True) -> None:
        super().__init__(env)
        self._deviations, self._reveals = np.array(deviations), reveals
        part = Box(-np.inf, np.inf, self._deviations.shape)
        self.observation_space = Dict({"sensors": part} | ({"true_state": part} if reveals else {}))

    def observation(self, observation: np.ndarray) -> dict[str, np.ndarray]:
        sensors = self.np_random.normal(observation, self._deviations).astype(np.float32)
        return {"sensors": sensors} | ({"true_state": observation} if self._reveals else {})
