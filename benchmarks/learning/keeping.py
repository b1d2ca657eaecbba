"""How far the return falls after CartPole is solved, with noisy rewards and a constant rate."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import rljob

_SOLVED, _WINDOW = 475, 100
# The episodes that are under way at the end, and those of the final test, are left out.
_SPARE_STEPS = 100_000


class NoisyPoles(gym.vector.VectorWrapper):
    """Writes down when each episode ended and how long it was, which is its return less noise."""

    def __init__(self, num_envs: int, seed: int, noise: float, slope: float, folder: str) -> None:
        super().__init__(gym.make_vec("CartPole-v1", num_envs))
        self._random, self._noise, self._slope = np.random.default_rng(seed), noise, slope
        self._file, self._lengths = Path(folder, f"{seed}.csv"), np.zeros(num_envs, int)

    def step(self, actions: Any) -> Any:
        seen, paid, terminated, truncated, info = self.env.step(actions)
        self._lengths += paid > 0
        if (ended := terminated | truncated).any():
            with self._file.open("a") as file:
                file.writelines(f"{time.monotonic()},{n}\n" for n in self._lengths[ended])
            self._lengths[ended] = 0
        noise = self._random.normal(0, self._noise, len(paid))
        return seen, paid * (1 + noise - self._slope * abs(seen[:, 0])), terminated, truncated, info


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--algorithm", choices=("impala", "appo", "ppo"), default="impala")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--noise", type=float, default=1e-3, help="the deviation of each reward")
    parser.add_argument("--slope", type=float, default=0, help="the cost of a metre off centre")
    parser.add_argument("--min-rate-factor", type=float, help="1 keeps the whole rate")


def lengths(arguments: argparse.Namespace, seed: int) -> np.ndarray:
    """Of all actors' episodes, in the order in which they ended."""
    settings = {"learningRateSchedule": "constant"}
    settings |= {"minRateFactor": least} if (least := arguments.min_rate_factor) else {}
    with tempfile.TemporaryDirectory() as folder:
        kwargs = {"noise": arguments.noise, "slope": arguments.slope, "folder": folder}
        spec = {
            "seed": seed,
            "environment": {"factory": f"{__name__}:NoisyPoles", "kwargs": kwargs},
            "algorithm": {arguments.algorithm: settings},
            "stop": {"envSteps": arguments.steps + _SPARE_STEPS},
        }
        rljob.train(spec, out=Path(folder, "run"), quiet=True)
        files = Path(folder).glob("*.csv")
        rows = np.concatenate([np.loadtxt(each, delimiter=",", ndmin=2) for each in files])
    ordered: np.ndarray = rows[rows[:, 0].argsort(), 1]
    return ordered[: np.searchsorted(ordered.cumsum(), arguments.steps)]


def main(arguments: argparse.Namespace) -> None:
    for seed in arguments.seeds:
        means = np.convolve(lengths(arguments, seed), np.ones(_WINDOW) / _WINDOW, "valid")
        after = means[np.maximum.accumulate(means) >= _SOLVED]
        said = f"the lowest mean after solving is {after.min():.0f}" if len(after) else "unsolved"
        print(f"seed {seed}: {said}", flush=True)
