"""An everyday job in Stable-Baselines3, SBX or RLtools, with the sizes in its manifest."""

import argparse
import importlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from benchmarks.peers.shared import Progress, train_for_ever

# SBX makes all the updates for these steps in one call to JAX.
STEPS_PER_CALL = 8


class Job(NamedTuple):
    algorithm: str
    settings: dict[str, Any]
    env_id: str
    envs: int
    layers: list[int]


def baselines(package: str, job: Job, seed: int, progress: Progress) -> None:
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    # A second thread slows small networks down.
    torch.set_num_threads(2 if job.layers[0] > 128 else 1)
    settings, batch_size = job.settings, job.settings["batchSize"]
    if job.algorithm == "ppo":
        steps = settings["unrollLength"]
        own = {"n_steps": steps, "n_epochs": settings["epochs"]}
    else:
        steps = STEPS_PER_CALL
        updates_per_step = settings["replayRatio"] / batch_size if job.algorithm == "dqn" else 1
        own = {
            "learning_starts": settings["learningStarts"],
            "train_freq": steps,
            "gradient_steps": round(steps * job.envs * updates_per_step),
        }
    model = getattr(importlib.import_module(package), job.algorithm.upper())(
        "MlpPolicy",
        make_vec_env(job.env_id, job.envs),
        batch_size=batch_size,
        policy_kwargs={"net_arch": job.layers},
        seed=seed,
        device="cpu",
        **own,
    )
    train_for_ever(model, steps * job.envs, progress)


def compiled_for_the_job(job: Job) -> Any:
    import rltools

    def make_env() -> gym.Env:
        return gym.wrappers.RescaleAction(gym.make(job.env_id), np.float32(-1), np.float32(1))

    settings, width = job.settings, job.layers[0]
    sizes = {
        # Each name has a place of its own in RLtools' cache.
        "interface_name": f"everyday_{job.algorithm}_{width}_{job.envs}",
        "enable_evaluation": False,
        "N_ENVIRONMENTS": job.envs,
        "EPISODE_STEP_LIMIT": gym.spec(job.env_id).max_episode_steps,
        "ACTOR_HIDDEN_DIM": width,
        "CRITIC_HIDDEN_DIM": width,
    }
    if job.algorithm == "sac":
        return rltools.SAC(
            make_env,
            STEP_LIMIT=10**6,
            N_WARMUP_STEPS=settings["learningStarts"],
            ACTOR_BATCH_SIZE=settings["batchSize"],
            CRITIC_BATCH_SIZE=settings["batchSize"],
            **sizes,
        )
    return rltools.PPO(
        make_env,
        TOTAL_STEP_LIMIT=10**8,
        ON_POLICY_RUNNER_STEPS_PER_ENV=settings["unrollLength"],
        BATCH_SIZE=settings["batchSize"],
        N_EPOCHS=settings["epochs"],
        ACTOR_ACTIVATION_FUNCTION="FAST_TANH",
        CRITIC_ACTIVATION_FUNCTION="FAST_TANH",
        **sizes,
    )


def train_rltools(job: Job, seed: int, progress: Progress) -> None:
    state = compiled_for_the_job(job).State(seed)
    steps = job.settings.get("unrollLength", 1) * job.envs
    for _ in range(job.settings.get("learningStarts", 0) // steps):
        state.step()
    while True:
        state.step()
        progress.add(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=("sb3", "sbx", "rltools"))
    parser.add_argument("spec", type=json.loads, help="the manifest's, as JSON")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    spec, progress = arguments.spec, Progress(arguments.out)
    [(algorithm, settings)] = spec["algorithm"].items()
    sizes = spec["actors"]["envsPerActor"], spec["model"]["hiddenSizes"]
    job = Job(algorithm, settings, spec["environment"]["id"], *sizes)
    if arguments.library == "rltools":
        train_rltools(job, arguments.seed, progress)
    else:
        package = "sbx" if arguments.library == "sbx" else "stable_baselines3"
        baselines(package, job, arguments.seed, progress)


if __name__ == "__main__":
    main()
