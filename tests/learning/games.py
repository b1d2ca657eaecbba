"""Tiny PettingZoo parallel games."""

from typing import ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from tests.learning.envs import Jumble


class Game(ParallelEnv):
    metadata: ClassVar = {"render_fps": 4}
    spaces: ClassVar[dict]
    """Each agent's observation and action space."""

    def __init__(self):
        self.possible_agents = list(self.spaces)

    def observation_space(self, agent):
        return self.spaces[agent][0]

    def action_space(self, agent):
        return self.spaces[agent][1]

    def reset(self, seed=None, options=None):
        if seed is not None or not hasattr(self, "random"):
            self.random = np.random.default_rng(seed)
        self.agents, self.time = list(self.possible_agents), 0
        self.begin()
        return self.observe(), {}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.time += 1
        rewards, ended = self.play(actions)
        observations = self.observe()
        terminations = {agent: agent in ended for agent in self.agents}
        self.agents = [agent for agent in self.agents if agent not in ended]
        return observations, rewards, terminations, {}, {}


class Rendezvous(Game):
    """Two walkers start 5 or 6 cells apart and have 3 steps to meet, so both have to walk."""

    spaces: ClassVar = dict.fromkeys(["walker_0", "walker_1"], (Box(-12, 12, (1,)), Discrete(3)))

    def begin(self):
        self.gap = self.random.choice([-6, -5, 5, 6])

    def observe(self):
        return {"walker_0": np.float32([self.gap]), "walker_1": np.float32([-self.gap])}

    def play(self, actions):
        self.gap += actions["walker_1"] - actions["walker_0"]
        over = self.time == 3
        met = over and abs(self.gap) <= 1
        return dict.fromkeys(self.agents, float(met)), self.agents if over else ()


class Penalty(Game):
    """A third of the goal is open. A shot at it scores for the kicker, or the keeper if saved."""

    spaces: ClassVar = {
        "kicker": (Box(0, 100, (1,)), Box(0, 3, (1,))),
        "keeper": (Discrete(3), Discrete(4)),
    }

    def begin(self):
        self.open = int(self.random.integers(3))

    def observe(self):
        return {"kicker": np.float32([50 + self.open]), "keeper": (self.open + 1) % 3}

    def play(self, actions):
        on_target = abs(actions["kicker"][0] - self.open - 0.5) <= 0.5
        saved = actions["keeper"] == self.open
        rewards = {"kicker": float(on_target and not saved), "keeper": float(on_target and saved)}
        return rewards, self.agents


class Shifts(Game):
    """Workers repeat a cue while on shift. One stays, one comes late, one leaves and returns."""

    spaces: ClassVar = dict.fromkeys(["steady", "late", "twice"], (Discrete(2), Discrete(2)))
    SHIFTS: ClassVar = [("steady", 0, 6), ("late", 3, 5), ("twice", 0, 1), ("twice", 3, 6)]

    def begin(self):
        self.agents = [agent for agent, start, _ in self.SHIFTS if start == 0]

    def observe(self):
        self.cues = {agent: self.random.integers(2) for agent in self.agents}
        return self.cues

    def play(self, actions):
        rewards = {agent: float(action == self.cues[agent]) for agent, action in actions.items()}
        self.agents += [agent for agent, start, _ in self.SHIFTS if start == self.time]
        return rewards, [agent for agent, _, end in self.SHIFTS if end == self.time]


class Crowd(Game):
    """Three players of `Jumble` at once, who each come back a while after their episode ends."""

    spaces: ClassVar = dict.fromkeys("xyz", (Jumble.observation_space, Jumble.action_space))

    def begin(self):
        self.own = {agent: Jumble() for agent in self.spaces}
        self.seen = {agent: self.enter(agent) for agent in self.agents}

    def enter(self, agent):
        return self.own[agent].reset(seed=int(self.random.integers(2**30)))[0]

    def observe(self):
        return self.seen

    def step(self, actions):
        steps = {agent: self.own[agent].step(action) for agent, action in actions.items()}
        result = [{agent: step[i] for agent, step in steps.items()} for i in range(5)]
        self.agents = [agent for agent, step in steps.items() if not (step[2] or step[3])]
        for agent in self.spaces:
            if self.agents and agent not in steps and self.random.random() < 0.4:
                self.agents.append(agent)
                result[0][agent] = self.enter(agent)
        return tuple(result)


class Scout(Game):
    """The scout leaves after one step. If it chose 1, both are paid when the runner's turn ends."""

    spaces: ClassVar = dict.fromkeys(["scout", "runner"], (Discrete(1), Discrete(2)))

    def begin(self):
        self.choice = 0

    def observe(self):
        return dict.fromkeys(self.agents, 0)

    def play(self, actions):
        if self.time == 1:
            self.choice = actions["scout"]
            return {}, ["scout"]
        return dict.fromkeys(self.spaces, float(self.choice)), self.agents


class Secret(Game):
    """Both see nothing. Each earns 1 for naming itself, and a bonus that only the state shows."""

    spaces: ClassVar = dict.fromkeys("ab", (Box(0, 1, (1,)), Discrete(2)))
    state_space = Box(0, 10, (1,))

    def begin(self):
        self.bonus = self.random.uniform(0, 3)

    def observe(self):
        return {agent: np.float32([0]) for agent in self.spaces}

    def state(self):
        return np.float32([self.bonus])

    def play(self, actions):
        return {a: self.bonus + (actions[a] == "ab".index(a)) for a in self.agents}, self.agents
