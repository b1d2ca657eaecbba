"""CartPole with a continuous force, in torch, with Isaac Lab's conventions. It needs no rljob."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector.utils import batch_space

LONGEST = 500
_SECONDS, _FORCE, _HALF_POLE, _POLE_MASS, _MASS, _GRAVITY = 0.02, 10.0, 0.5, 0.1, 1.1, 9.8
_FURTHEST, _STEEPEST = 2.4, 0.2095


class TorchCartPole(gym.Env):
    is_vector_env: ClassVar = True
    single_observation_space, single_action_space = Box(-np.inf, np.inf, (4,)), Box(-1, 1, (1,))

    def __init__(self, num_envs: int, device: str = "cpu") -> None:
        self.num_envs, self._random = num_envs, torch.Generator(device)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.ages = torch.zeros(num_envs, dtype=torch.int64, device=device)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._random.manual_seed(seed or 0)
        self._state = self._starts()
        self.ages.zero_()
        return self._state, {}

    def step(self, action: torch.Tensor) -> Any:
        _, speed, angle, spin = self._state.unbind(1)
        cos, sin, moment = angle.cos(), angle.sin(), _POLE_MASS * _HALF_POLE
        push = (_FORCE * action[:, 0].clamp(-1, 1) + moment * spin.square() * sin) / _MASS
        inertia = _HALF_POLE * (4 / 3 - _POLE_MASS * cos.square() / _MASS)
        turning = (_GRAVITY * sin - cos * push) / inertia
        rates = [speed, push - moment * turning * cos / _MASS, spin, turning]
        last = self._state + _SECONDS * torch.stack(rates, 1)
        fallen = (last[:, 0].abs() > _FURTHEST) | (last[:, 2].abs() > _STEEPEST)
        timed_out = self.ages.add_(1) >= LONGEST
        ended = fallen | timed_out
        self._state = torch.where(ended[:, None], self._starts(), last)
        self.ages.masked_fill_(ended, 0)
        return self._state, torch.ones_like(speed), fallen, timed_out, {"final_obs": last}

    def _starts(self) -> torch.Tensor:
        starts = torch.empty(self.num_envs, 4, device=self.ages.device)
        return starts.uniform_(-0.05, 0.05, generator=self._random)
