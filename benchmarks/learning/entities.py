"""A pointer on the dispatching task: against greedy rules, and on more jobs than it has seen."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import rljob
from benchmarks import MANIFESTS
from benchmarks.measuring import options
from benchmarks.measuring.jobs import Job
from benchmarks.simulators.dispatch import RULES, Dispatch

SIZES = {"small": {"fewest": 5, "most": 20}, "large": {"fewest": 100, "most": 100}}
# Far from the seeds of training.
_FIRST_SEED, _EPISODES = 10**9, {"small": 2000, "large": 300}


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_set(parser)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])


def main(arguments: argparse.Namespace) -> None:
    bounds = (f"{_mean_bound(size):.2f} on {size}" for size in SIZES)
    print(f"no policy can earn more than: {', '.join(bounds)}")
    for name, rule in RULES.items():
        _report(f"the rule '{name}'", lambda seen, rule=rule: rule(seen["jobs"]))  # type: ignore[misc]
    for seed in arguments.seeds:
        for size, kwargs in SIZES.items():
            settings = [f"seed={seed}", f"environment.kwargs={kwargs}", *arguments.set]
            with tempfile.TemporaryDirectory() as folder:
                job = Job(MANIFESTS / "simulators/dispatch.yaml", settings)
                subprocess.run([*job.command(), f"--out={folder}"], check=True, capture_output=True)
                policy = rljob.Policy.load(Path(folder, "policy"))
            _report(f"seed {seed}, trained on {size}", policy.act)


def _report(who: str, act: Callable[[Any], Any]) -> None:
    """All play the same episodes."""
    means = (f"{_mean_return(size, act):.2f} on {size}" for size in SIZES)
    print(f"{who}: {', '.join(means)}", flush=True)


def _mean_bound(size: str) -> float:
    env, bounds = Dispatch(**SIZES[size]), []
    for episode in range(_EPISODES[size]):
        env.reset(seed=_FIRST_SEED + episode)
        bounds.append(env.upper_bound())
    return fmean(bounds)


def _mean_return(size: str, act: Callable[[Any], Any]) -> float:
    env, returns = Dispatch(**SIZES[size]), []
    for episode in range(_EPISODES[size]):
        (seen, _), total, is_over = env.reset(seed=_FIRST_SEED + episode), 0.0, False
        while not is_over:
            seen, reward, is_over, _, _ = env.step(act(seen))
            total += reward
        returns.append(total)
    return fmean(returns)
