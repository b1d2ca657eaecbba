"""Stable-Baselines3's SAC with the settings of `examples/pendulum-sac.yaml`. Takes a seed."""

import sys

import torch
from stable_baselines3 import SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy


def main() -> int:
    seed = int(sys.argv[1])
    # With a network this small, a second thread only slows it down.
    torch.set_num_threads(1)
    model = SAC(
        "MlpPolicy",
        make_vec_env("Pendulum-v1", 4, seed),
        learning_rate=1e-3,
        learning_starts=1000,
        batch_size=256,
        gradient_steps=-1,
        ent_coef="auto_0.2",
        policy_kwargs={"net_arch": [128, 128]},
        seed=seed,
    )
    judges = make_vec_env("Pendulum-v1", 20, 1000 + seed)
    while model.num_timesteps < 15_000:
        model.learn(500, reset_num_timesteps=False)
        if evaluate_policy(model, judges, 20)[0] >= -200:
            print(f"{model.num_timesteps} steps")
            return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
