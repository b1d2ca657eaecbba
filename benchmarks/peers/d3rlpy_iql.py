"""d3rlpy's IQL with the paper's settings and rljob's layers. It prints its seconds and return."""

import sys
import time
from statistics import fmean

import d3rlpy
import gymnasium
import numpy as np
import torch


def main() -> None:
    task, path, (seed, updates, episodes) = *sys.argv[1:3], map(int, sys.argv[3:])
    torch.set_num_threads(1)
    d3rlpy.seed(seed)
    start, steps = time.monotonic(), np.load(path)
    fields = ("observation", "action", "reward", "terminated", "truncated")
    dataset = d3rlpy.dataset.MDPDataset(*(steps[name].astype(np.float32) for name in fields))
    layers = d3rlpy.models.VectorEncoderFactory([128, 128])
    agent = d3rlpy.algos.IQLConfig(
        actor_encoder_factory=layers,
        critic_encoder_factory=layers,
        value_encoder_factory=layers,
        actor_optim_factory=d3rlpy.optimizers.AdamFactory(
            lr_scheduler_factory=d3rlpy.optimizers.CosineAnnealingLRFactory(updates)
        ),
        observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
        reward_scaler=d3rlpy.preprocessing.ReturnBasedRewardScaler(multiplier=1000),
    ).create()
    quiet = d3rlpy.logging.NoopAdapterFactory()
    agent.fit(dataset, updates, updates, logger_adapter=quiet, show_progress=False)
    seconds, env, returns = time.monotonic() - start, gymnasium.make(task), []
    for episode in range(episodes):
        (observation, _), total, ended = env.reset(seed=episode), 0.0, False
        while not ended:
            action = agent.predict(observation[None].astype(np.float32))[0]
            observation, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + float(reward), terminated or truncated
        returns.append(total)
    print(seconds, fmean(returns))


if __name__ == "__main__":
    main()
