"""Three small business problems for the suite, each with a rule of thumb to beat."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

Observation = dict[str, Any]
Step = tuple[Observation, float, bool, bool, dict[str, Any]]


class Inventory(gym.Env):
    """Order stock each day. It is paid for at once, and arrives three days later."""

    DAYS, LEAD_DAYS, CASE = 91, 3, 10
    PRICE, COST, DELIVERY, HOLDING = 25.0, 15.0, 60.0, 0.5
    DEMAND = (12, 12, 14, 16, 24, 36, 26)

    observation_space = Dict(
        stock=Box(0, np.inf), on_order=Box(0, np.inf, (LEAD_DAYS,)), weekday=Discrete(7)
    )
    action_space = Discrete(11)
    """Cases to order."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Any]:
        super().reset(seed=seed)
        self._day, self._stock, self._on_order = 0, 60, [0] * self.LEAD_DAYS
        return self._observe(), {}

    def step(self, action: Any) -> Step:
        ordered = self.CASE * int(action)
        self._stock += self._on_order.pop(0)
        self._on_order.append(ordered)
        sold = min(self._stock, int(self.np_random.poisson(self.DEMAND[self._day % 7])))
        self._stock -= sold
        self._day += 1
        costs = self.COST * ordered + self.DELIVERY * bool(ordered) + self.HOLDING * self._stock
        return self._observe(), self.PRICE * sold - costs, False, self._day == self.DAYS, {}

    def _observe(self) -> Observation:
        return {
            "stock": np.array([self._stock], np.float32),
            "on_order": np.array(self._on_order, np.float32),
            "weekday": self._day % 7,
        }

    @staticmethod
    def rule_of_thumb(seen: Observation, below: int = 90, up_to: int = 160) -> int:
        """The best (s, S) rule on a grid of tens."""
        position = seen["stock"][0] + seen["on_order"].sum()
        return min(10, round((up_to - position) / Inventory.CASE)) if position < below else 0


class Dispatch(gym.Env):
    """Give each job to a free crew, or turn it down. A crew is busy until its job is done."""

    JOBS = 100
    HOURS = np.array([[3, 6, 12], [6, 4, 12], [8, 8, 6], [10, 12, 16]])
    """By crew and by the job's kind."""

    observation_space = Dict(
        kind=Discrete(3), fee=Box(0, 900), busy=Box(0, 16, (4,)), action_mask=MultiBinary(5)
    )
    action_space = Discrete(5)
    """A crew, or 4 for none."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Any]:
        super().reset(seed=seed)
        self._left, self._busy = self.JOBS, np.zeros(4, np.float32)
        return self._next_job(), {}

    def step(self, action: Any) -> Step:
        taken = action < 4 and not self._busy[action]
        if taken:
            self._busy[action] = self.HOURS[action, self._kind]
        reward = self._fee * bool(taken)
        self._left, self._busy = self._left - 1, np.maximum(self._busy - 1, 0)
        return self._next_job(), reward, False, not self._left, {}

    def _next_job(self) -> Observation:
        self._kind = int(self.np_random.integers(3))
        self._fee = (1 + self._kind) * 300 * self.np_random.random() ** 2
        return {
            "kind": self._kind,
            "fee": np.array([self._fee], np.float32),
            "busy": self._busy.copy(),
            "action_mask": np.append(self._busy == 0, True).astype(np.int8),
        }

    @staticmethod
    def rule_of_thumb(seen: Observation, least_rate: float = 25) -> int:
        """The fastest free crew, if the job pays the best lowest rate on a grid of fives."""
        hours = np.where(seen["action_mask"][:4], Dispatch.HOURS[:, seen["kind"]], np.inf)
        return int(hours.argmin()) if seen["fee"][0] / hours.min() > least_rate else 4


class Pricing(gym.Env):
    """Set each day's price for a flight. Late customers pay more, and empty seats earn nothing."""

    DAYS, SEATS = 30, 60

    observation_space = Dict(days=Box(0, DAYS), seats=Box(0, SEATS), interest=Box(0.5, 1.5))
    action_space = Box(20, 400)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Any]:
        super().reset(seed=seed)
        self._days, self._seats = self.DAYS, self.SEATS
        self._interest = self.np_random.uniform(0.5, 1.5)
        return self._observe(), {}

    def step(self, action: Any) -> Step:
        price, usual = float(action[0]), 200 - 5 * self._days
        buyers = self.np_random.poisson(8 * self._interest * np.exp(-price / usual))
        sold = min(self._seats, int(buyers))
        self._days, self._seats = self._days - 1, self._seats - sold
        return self._observe(), price * sold, not (self._days and self._seats), False, {}

    def _observe(self) -> Observation:
        values = {"days": self._days, "seats": self._seats, "interest": self._interest}
        return {name: np.array([value], np.float32) for name, value in values.items()}

    @staticmethod
    def rule_of_thumb(seen: Observation, price: float = 190) -> np.ndarray:
        """The best fixed price on a grid of tens."""
        return np.array([price], np.float32)
