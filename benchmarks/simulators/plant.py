"""A simulator and a network that sleep, so that the best number of actors is not the machine's."""

import time
from typing import Any

import gymnasium as gym
import torch
from gymnasium.envs.classic_control import CartPoleEnv
from torch import nn


class SlowCartPole(CartPoleEnv):
    def step(self, action: Any) -> Any:
        time.sleep(0.01)
        return super().step(action)


class SlowTorso(nn.Module):
    """Slow only in an update."""

    def __init__(self, observation_space: gym.spaces.Box) -> None:
        super().__init__()
        self.layer = nn.Linear(observation_space.shape[0], 16)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        if torch.is_grad_enabled():
            time.sleep(0.14)
        return torch.tanh(self.layer(observations))
