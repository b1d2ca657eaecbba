"""Stable-Baselines3's PPO with the settings of a manifest's `spec`, given as JSON.

It prints the mean return of its last 100 training episodes.
"""

import json
import math
import sys
from statistics import fmean

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

NAMES = {
    "unrollLength": "n_steps",
    "batchSize": "batch_size",
    "epochs": "n_epochs",
    "discount": "gamma",
    "traceDecay": "gae_lambda",
    "clipRatio": "clip_range",
    "entropyWeight": "ent_coef",
    "valueWeight": "vf_coef",
    "maxGradientNorm": "max_grad_norm",
}


def main() -> None:
    spec = json.loads(sys.argv[1])
    ppo, actors, model = spec["algorithm"]["ppo"], spec["actors"], spec["model"]
    # With a network this small, a second thread only slows it down.
    torch.set_num_threads(1)
    count = actors["replicas"] * actors["envsPerActor"]
    envs = make_vec_env(spec["environment"]["id"], count, spec["seed"])
    if any(each["name"] == "NormalizeObservations" for each in spec["connectors"]["agent"]):
        envs = VecNormalize(envs, gamma=ppo["discount"])
    linear = ppo["learningRateSchedule"] == "linear"
    agent = PPO(
        "MlpPolicy",
        envs,
        learning_rate=lambda left: ppo["learningRate"] * (max(0, left) if linear else 1),
        policy_kwargs={
            "net_arch": model["hiddenSizes"],
            "activation_fn": torch.nn.Tanh if model["activation"] == "tanh" else torch.nn.ReLU,
            "log_std_init": math.log(model.get("initialDeviation", 1)),
        },
        seed=spec["seed"],
        device="cpu",
        **{theirs: ppo[ours] for ours, theirs in NAMES.items()},
    )
    agent.learn(spec["stop"]["envSteps"])
    print(fmean(episode["r"] for episode in agent.ep_info_buffer))


if __name__ == "__main__":
    main()
