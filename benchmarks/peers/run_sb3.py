"""Stable-Baselines3: PPO on workloads A, B and C, and SAC on HalfCheetah."""

import argparse
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.peers.shared import (
    BATCH_SIZES,
    UNROLL_LENGTH,
    Pong,
    Progress,
    parse,
    train_for_ever,
)

ENVS = 1024


class NativeCartPole(DummyVecEnv):  # type: ignore[misc]
    """Gymnasium's vector form. Its reset steps are trained on and counted, in the peer's favour."""

    def __init__(self) -> None:
        super().__init__([lambda: gym.make("CartPole-v1")])
        self.num_envs, self._vector = ENVS, gym.make_vec("CartPole-v1", ENVS)
        self._no_infos: list[dict[str, Any]] = [{}] * ENVS

    def reset(self) -> Any:
        return self._vector.reset(seed=self._seeds[0])[0]

    def step_wait(self) -> Any:
        observations, rewards, *ends, _ = self._vector.step(self.actions)
        return observations, rewards, np.logical_or(*ends), self._no_infos


def solve_cartpole(arguments: argparse.Namespace) -> None:
    """With the settings that RL Baselines3 Zoo publishes."""
    envs = make_vec_env("CartPole-v1", 8, arguments.seed)
    model = PPO(
        "MlpPolicy",
        envs,
        learning_rate=lambda left: 1e-3 * left,
        clip_range=lambda left: 0.2 * left,
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        seed=arguments.seed,
        device=arguments.device,
    )

    def unsolved(*_: Any) -> bool:
        latest = model.ep_info_buffer
        return len(latest) < 100 or fmean(episode["r"] for episode in latest) < 475

    model.learn(100_000, unsolved)
    # Its schedules have reached zero, so the same policy plays on until the window shows it.
    model.lr_schedule = model.clip_range = lambda _: 0.0
    if unsolved():
        model.learn(100_000, unsolved, reset_num_timesteps=False)
    if unsolved():
        raise SystemExit("not solved")
    (arguments.out / "result.json").touch()


def main() -> None:
    arguments = parse("a_plain", "a_native", "b", "c", "sac")
    workload, progress = arguments.workload, Progress(arguments.out)
    shared = {"seed": arguments.seed, "device": arguments.device}
    torch.set_num_threads(arguments.threads)
    if workload == "b":
        return solve_cartpole(arguments)
    if workload == "sac":
        model = SAC("MlpPolicy", "HalfCheetah-v5", learning_starts=1000, **shared)
        return train_for_ever(model, model.batch_size, progress)
    if workload == "c":
        policy, envs = "CnnPolicy", DummyVecEnv([lambda: Pong(stack_axis=0)] * 16)
    elif workload == "a_plain":
        policy, envs = "MlpPolicy", DummyVecEnv([lambda: gym.make("CartPole-v1")] * ENVS)
    else:
        policy, envs = "MlpPolicy", NativeCartPole()
    size = BATCH_SIZES[workload]
    model = PPO(policy, envs, n_steps=UNROLL_LENGTH, batch_size=size, n_epochs=1, **shared)
    train_for_ever(model, UNROLL_LENGTH * envs.num_envs, progress)


if __name__ == "__main__":
    main()
