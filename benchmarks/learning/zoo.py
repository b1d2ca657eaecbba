"""Entries of the RL Baselines3 Zoo, converted and trained, beside the Zoo's own scores."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.learning.research import result_of
from benchmarks.measuring import options
from benchmarks.measuring.jobs import Job
from rljob.experiments.sb3.zoo import convert
from rljob.spec.parsing.documents import write_document

PUBLISHED = {
    "ppo/CartPole-v1": 500.0,
    "ppo/LunarLander-v3": 242.1,
    "dqn/Acrobot-v1": -76.6,
    "dqn/MountainCar-v0": -100.8,
    "sac/Pendulum-v1": -157.0,
}
"""From the Zoo's benchmark.md, where each is of one run."""


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hyperparams", type=Path, help="that folder of the package rl_zoo3")
    options.add_only(parser, PUBLISHED)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])


def main(arguments: argparse.Namespace) -> None:
    for entry in arguments.only:
        algorithm, _, env_id = entry.partition("/")
        converted = convert(arguments.hyperparams / f"{algorithm}.yml", env_id, None)
        with tempfile.TemporaryDirectory() as scratch:
            (manifest := Path(scratch, "job.yaml")).write_text(write_document(converted.manifest))
            results = [result_of(Job(manifest, [f"seed={seed}"])) for seed in arguments.seeds]
        returns = ", ".join(f"{each.mean_return:.1f}" for each in results)
        print(f"{entry}: {returns}, where the Zoo has {PUBLISHED[entry]}", flush=True)
