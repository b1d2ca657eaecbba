"""Return against env steps on Pendulum: SAC, DDPPO, and DDPPO without its gradient model."""

import argparse
import subprocess
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import EXAMPLES
from benchmarks.measuring.jobs import Job
from rljob.storage import runs

SEEDS = range(3)
INTERVAL = 250
# Each with its manifest, its budget and its changes.
CONTESTANTS = {
    "SAC": ("pendulum-sac.yaml", 7000, []),
    "DDPPO": ("pendulum-ddppo.yaml", 4000, []),
    "DDPPO without its gradient model": (
        "pendulum-ddppo.yaml",
        4000,
        ["algorithm.ddppo.worldModel.gradientModel=false"],
    ),
}


def curve(manifest: str, changes: list[str], folder: Path) -> np.ndarray:
    """Env steps and the last evaluation at each row of progress. A finished run is only read."""
    if not (folder / runs.RESULT).exists():
        command = [*Job(EXAMPLES / manifest, changes).command(), f"--out={folder}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    rows = [row for row in runs.ProgressReader(folder).new_rows() if "evaluation_return" in row]
    return np.array([(row["env_steps"], row["evaluation_return"]) for row in rows]).T


def first_at(target: float, steps: np.ndarray, returns: np.ndarray) -> str:
    return f"{steps[returns >= target][0]:,.0f}" if (returns >= target).any() else "never"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, help="a folder for the runs")
    parser.add_argument("plot", type=Path)


def main(arguments: argparse.Namespace) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for index, (name, (manifest, budget, own)) in enumerate(CONTESTANTS.items()):
        changes = [*own, f"stop={{envSteps: {budget}}}", f"evaluation.intervalEnvSteps={INTERVAL}"]
        curves = [
            curve(manifest, [*changes, f"seed={seed}"], arguments.runs / f"{index}-seed-{seed}")
            for seed in SEEDS
        ]
        for target in (-250, -200):
            reached = "; ".join(first_at(target, *each) for each in curves)
            print(f"{name} reached {target} at {reached}", flush=True)
        grid = np.arange(1000, budget + 1, 25)
        returns = np.array([r[(s.searchsorted(grid, "right") - 1).clip(0)] for s, r in curves])
        axes.plot(grid, returns.mean(0), label=name)
        axes.fill_between(grid, returns.min(0), returns.max(0), alpha=0.2)
    axes.axhline(-250, color="grey", linestyle=":", linewidth=1)
    axes.set(xlabel="env steps", ylabel="evaluation return")
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(arguments.plot, dpi=110)
