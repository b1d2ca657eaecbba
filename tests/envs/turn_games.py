"""Tiny games whose agents take turns."""

from typing import ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv


class Turns(AECEnv):
    """The agents move in `order`. Move n pays its maker n, and the other agent 100 n."""

    metadata: ClassVar = {}
    possible_agents = ("a", "b")

    def __init__(self, order="abab", truncates=False):
        self.order, self.truncates = order, truncates

    def observation_space(self, agent):
        return Box(0, 100, (1,), np.float32)

    def action_space(self, agent):
        return Discrete(2)

    def observe(self, agent):
        return np.float32([self.time])

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.agent_selection = list(self.possible_agents), 0, self.order[0]
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}

    def pay(self, mover, action):
        return {agent: self.time * (1 if agent == mover else 100) for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            return self._was_dead_step(action)
        self.time += 1
        self._cumulative_rewards[mover], self.rewards = 0, self.pay(mover, action)
        self._accumulate_rewards()
        if self.time < len(self.order):
            self.agent_selection = self.order[self.time]
        else:
            (self.truncations if self.truncates else self.terminations).update(a=True, b=True)


class Higher(Turns):
    """Each names 0 or 1, and the higher wins. The first learns that only after the other's move."""

    def __init__(self):
        super().__init__("ab")

    def pay(self, mover, action):
        if mover == "a":
            self.first = int(action)
            return {"a": 0, "b": 0}
        return {"a": self.first - int(action), "b": int(action) - self.first}


def low(observation):
    return 0


def high(observation):
    return 1
