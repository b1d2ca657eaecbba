"""The game that the tests put in a ConfigMap."""

import time
from typing import ClassVar

from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv


class Higher(ParallelEnv):
    """Both name a number at once, and the higher wins."""

    metadata: ClassVar = {}
    possible_agents = ("a", "b")

    def observation_space(self, agent):
        return Discrete(1)

    def action_space(self, agent):
        return Discrete(4)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return {"a": 0, "b": 0}, {}

    def step(self, actions):
        time.sleep(0.01)
        self.agents, lead = [], int(actions["a"]) - int(actions["b"])
        return {"a": 0, "b": 0}, {"a": lead, "b": -lead}, {"a": True, "b": True}, {}, {}
