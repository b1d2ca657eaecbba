"""Tasks that are simulated for many episodes at once, and policies that write logs of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Discrete

from rljob.data.datasets.step_file import Marks, Steps

Random = np.random.Generator
Behaviour = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From observations to actions and their propensities."""


class Task(ABC):
    observation_space: Space
    action_space: Any
    horizon = 1

    def start(self, count: int, random: Random) -> np.ndarray:
        return random.normal(size=(count, *(self.observation_space.shape or ()))).astype("f")

    @abstractmethod
    def step(self, seen: np.ndarray, action: np.ndarray, random: Random) -> tuple[Any, Any, Any]:
        """The next observations, the rewards, and which episodes terminate."""

    def logging_policy(self, random: Random) -> Behaviour:
        """It leans to some actions, by the observation, and may take any."""

        def act(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            lead = seen.reshape(len(seen), -1)[:, :1]
            odds = np.exp(np.sin(lead * 1.5 + 2 * np.arange(self.action_space.n)))
            chances = odds / odds.sum(1, keepdims=True)
            action = (chances.cumsum(1)[:, :-1] < random.random((len(seen), 1))).sum(1)
            return action, chances[np.arange(len(seen)), action]

        return act

    def play(self, behaviour: Behaviour, episodes: int, random: Random) -> Steps:
        seen, playing, parts = self.start(episodes, random), np.arange(episodes), []
        for time in range(self.horizon):
            action, propensity = behaviour(seen)
            after, reward, terminated = self.step(seen, action, random)
            terminated = np.broadcast_to(terminated, len(seen))
            last = terminated | (time + 1 == self.horizon)
            parts.append(
                (
                    playing,
                    Steps(
                        seen, action, reward * 1.0, terminated, last, after, last, Marks(propensity)
                    ),
                )
            )
            if not len(playing := playing[~last]):
                break
            seen = after[~last]
        episode, steps = optree.tree_map(lambda *each: np.concatenate(each), *parts)
        order = episode.argsort(kind="stable")
        return Steps(*optree.tree_map(lambda each: each[order], steps))


class Clicks(Task):
    """One of five offers is clicked with a chance that is far from linear in the customer."""

    observation_space, action_space = Box(-np.inf, np.inf, (6,)), Discrete(5)
    base = 0.0

    def step(self, seen: np.ndarray, action: np.ndarray, random: Random) -> tuple[Any, Any, Any]:
        own = seen[np.arange(len(seen)), action]
        logit = (
            self.base + np.sin(2 * seen[:, 0] + action) + own * (seen[:, 5] > 0) - abs(seen[:, 1])
        )
        return seen, random.random(len(seen)) < 1 / (1 + np.exp(-logit)), True


class RareClicks(Clicks):
    base = -4.5


class Patient(Task):
    """Each treatment moves three vital signs, and an episode ends early if the first runs away."""

    observation_space, action_space, horizon = Box(-np.inf, np.inf, (3,)), Discrete(3), 4

    def step(self, seen: np.ndarray, action: np.ndarray, random: Random) -> tuple[Any, Any, Any]:
        after = (
            0.7 * seen + 0.4 * np.tanh(seen[:, [1, 2, 0]]) + 0.4 * random.normal(size=seen.shape)
        )
        after[np.arange(len(seen)), action] -= 0.6
        reward = np.exp(-(after**2).mean(1)) - 0.1 * action + 0.2 * random.normal(size=len(seen))
        return after.astype("f"), reward, abs(after[:, 0]) > 2.2


class Machine(Task):
    """It wears through eight states, and a repair costs. Its episodes are too long for weights."""

    observation_space, action_space, horizon = Discrete(8), Discrete(2), 40

    def start(self, count: int, random: Random) -> np.ndarray:
        return random.integers(3, size=count)

    def step(self, seen: np.ndarray, action: np.ndarray, random: Random) -> tuple[Any, Any, Any]:
        worn = np.minimum(seen + (random.random(len(seen)) < 0.6), 7)
        after = np.where(action, np.maximum(seen - 1, 0), worn)
        return (
            after,
            1 - (seen / 7) ** 2 - 0.5 * action + 0.3 * random.normal(size=len(seen)),
            False,
        )


class Heater(Task):
    """A continuous action holds a temperature against the weather."""

    observation_space, action_space, horizon = Box(-np.inf, np.inf, (2,)), Box(-1, 1, (1,)), 20

    def logging_policy(self, random: Random) -> Behaviour:
        def act(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            action = -0.3 * seen[:, :1] + 0.6 * random.normal(size=(len(seen), 1))
            return action.clip(-1, 1).astype("f"), np.ones(len(seen))

        return act

    def step(self, seen: np.ndarray, action: np.ndarray, random: Random) -> tuple[Any, Any, Any]:
        inside = 0.6 * seen[:, 0] + 0.3 * np.tanh(seen[:, 1]) + 0.5 * action[:, 0]
        after = np.c_[inside, 0.8 * seen[:, 1]] + 0.4 * random.normal(size=seen.shape)
        return after.astype("f"), -abs(after[:, 0]) - 0.2 * action[:, 0] ** 2, False
