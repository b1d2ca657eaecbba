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
            (self.truncations if self.truncates else self.terminations).update(
                dict.fromkeys(self.agents, True)
            )


class Higher(Turns):
    """Each names 0 or 1, and the higher wins. The first learns that only after the other's move."""

    def __init__(self):
        super().__init__("ab")

    def pay(self, mover, action):
        if mover == "a":
            self.first = int(action)
            return {"a": 0, "b": 0}
        return {"a": self.first - int(action), "b": int(action) - self.first}


class Lottery(Turns):
    """Each moves once, and one wins by lot."""

    def __init__(self):
        super().__init__("abcd")
        self.possible_agents = tuple(self.order)

    def pay(self, mover, action):
        winner = self.order[np.random.randint(4)] if mover == "d" else None
        return {agent: int(agent == winner) for agent in self.agents}


class Fold(Turns):
    """The first player loses at once, so the second never moves."""

    def __init__(self):
        super().__init__("a")

    def pay(self, mover, action):
        return {"a": -1, "b": 1}


class EarlyExit(Turns):
    """The first player leaves with 1, and the second later earns 5."""

    def __init__(self):
        super().__init__("abb")

    def pay(self, mover, action):
        if self.time == 1:
            self.terminations["a"] = True
        return {
            agent: {(1, "a"): 1, (3, "b"): 5}.get((self.time, agent), 0) for agent in self.agents
        }

    def step(self, action):
        super().step(action)
        self._deads_step_first()


class Shielded(Turns):
    """Every move is turned into 1. One array and one dict for each agent serve all steps."""

    def __init__(self):
        super().__init__("abab", truncates=True)
        self.seen = np.zeros(1, np.float32)

    def observe(self, agent):
        self.seen[0] = self.possible_agents.index(agent)
        return self.seen

    def pay(self, mover, action):
        self.infos[mover].update(executed_action=1, time=self.time)
        return dict.fromkeys(self.agents, 0)


def two(observation):
    return 2


def low(observation):
    return 0


def high(observation):
    return 1
