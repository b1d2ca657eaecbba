"""PPO's return and wall time at equal steps, in turns with Stable-Baselines3 on equal settings.

Each library trains in one process on one thread.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks import EXAMPLES
from benchmarks.measuring import options
from benchmarks.measuring.jobs import Job
from benchmarks.measuring.peers import Peer, add_venvs_option
from rljob.storage import runs

_ZOO = "entropyWeight: 0, learningRate: 3e-4, learningRateSchedule: constant, batchSize: 64"
# RL Baselines3 Zoo's settings for the first two, and Stable-Baselines3's defaults for the third.
TASKS = {
    "cartpole": ("cartpole-ppo.yaml", 100_000, ["connectors={agent: []}"]),
    "lunar-lander": (
        "suite/lunar-lander.yaml",
        1_000_000,
        [
            f"algorithm.ppo={{{_ZOO}, unrollLength: 1024, epochs: 4, traceDecay: 0.98}}",
            "algorithm.ppo.discount=0.999",
            "algorithm.ppo.entropyWeight=0.01",
            "actors={replicas: 2, envsPerActor: 8}",
            "connectors={agent: []}",
        ],
    ),
    "hopper": (
        "suite/hopper.yaml",
        300_000,
        [
            f"algorithm.ppo={{{_ZOO}, unrollLength: 2048, epochs: 10}}",
            "actors.envsPerActor=1",
            "model={hiddenSizes: [64, 64], activation: tanh, initialDeviation: 1}",
        ],
    ),
}


class Score(NamedTuple):
    mean_return: float
    """Of the last 100 training episodes."""
    seconds: float
    """From launch to exit."""


def timed(*command: str) -> tuple[str, float]:
    start = time.monotonic()
    output = subprocess.check_output(command, text=True)
    return output, time.monotonic() - start


def both(peer: Peer, task: str, seed: int, steps: int | None) -> tuple[Score, Score]:
    manifest, budget, settings = TASKS[task]
    changes = [
        *settings,
        f"seed={seed}",
        "evaluation=null",
        f"stop={{envSteps: {steps or budget}}}",
    ]
    with tempfile.TemporaryDirectory() as out:
        job = Job(EXAMPLES / manifest, changes, single_process=True)
        _, seconds = timed(*job.command(), f"--out={out}")
        ours = Score(runs.ProgressReader(Path(out)).new_rows()[-1]["mean_return"], seconds)
        spec = json.dumps(runs.job_of(Path(out)).spec.to_dict())
    output, seconds = timed(*peer.command("sb3_ppo", spec))
    return ours, Score(float(output.split()[-1]), seconds)


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_only(parser, TASKS)
    add_venvs_option(parser)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="in place of each task's own budget")


def main(arguments: argparse.Namespace) -> None:
    peer = Peer("sb3", arguments.venvs).required()
    for task in arguments.only:
        pairs = [both(peer, task, seed, arguments.steps) for seed in range(arguments.seeds)]
        for name, scores in zip(
            ("rljob", "Stable-Baselines3"), zip(*pairs, strict=True), strict=True
        ):
            returns = ", ".join(f"{score.mean_return:.0f}" for score in scores)
            print(f"{task}, {name}: {returns} in {fmean(s.seconds for s in scores):.0f} s")
        share = fmean(ours.seconds / theirs.seconds for ours, theirs in pairs)
        print(f"{task}: rljob takes {share:.2f} of the time", flush=True)
