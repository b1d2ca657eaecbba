"""The other algorithms, self-play and a Dict observation, each at its defaults.

A figure is env steps a second in the steady state, or for BC and IQL the steps drawn from a log.
The ratio to the simulator alone is the share that a job reaches of what one core allows with random
actions. In Connect Four the simulator counts every move, and the job only those of its own policy.
"""

import argparse
import contextlib
import itertools
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.measuring import logs, options
from benchmarks.measuring.contest import steady_rates, take_turns, warmed
from benchmarks.measuring.jobs import Job, manifest_of
from benchmarks.measuring.report import print_ratios
from benchmarks.measuring.versions import versions
from benchmarks.measuring.watching import Figure, Window
from rljob.envs.make import is_turn_based, make_one
from rljob.spec import load_job

CONNECT_FOUR = {"factory": "pettingzoo.classic.connect_four.connect_four:raw_env"}
COURIER = {"factory": "benchmarks.simulators.courier:Courier"}
# Those without an environment learn from the log.
JOBS: dict[str, dict[str, Any]] = {
    "appo": {"algorithm": {"appo": {}}, "environment": {"id": "LunarLander-v3"}},
    "apex": {"algorithm": {"apex": {}}, "environment": {"id": "MountainCar-v0"}},
    "r2d2": {"algorithm": {"r2d2": {}}, "environment": {"id": "LunarLander-v3"}},
    "ddppo": {"algorithm": {"ddppo": {}}, "environment": {"id": "Reacher-v5"}},
    "bc": {"algorithm": {"bc": {}}},
    "iql": {"algorithm": {"iql": {}}},
    "self-play": {"algorithm": {"ppo": {}}, "environment": CONNECT_FOUR, "selfPlay": {}},
    "dict": {"algorithm": {"ppo": {}}, "environment": COURIER},
}
LOGGED_TASK, LOGGED_EPISODES = "Hopper-v5", 2000
WINDOW = Window(warm_up=4, seconds=10, column="env_steps")
# DDPPO stops for seconds at a time to refit its models, so its window must hold several refits.
LONGER = {"ddppo": 4}
SIMULATOR_SECONDS = 2


def record_log(path: Path) -> None:
    """Its actions are random, since what they are makes no difference to the speed."""
    with gym.make(LOGGED_TASK) as env:
        env.action_space.seed(0)
        episodes = (
            logs.play(env, lambda _: env.action_space.sample(), episode)
            for episode in range(LOGGED_EPISODES)
        )
        logs.write_parquet(logs.columns([*itertools.chain(*episodes)]), path)


def random_steps(env: gym.Env, seed: int) -> Iterator[None]:
    env.action_space.seed(seed)
    env.reset(seed=seed)
    # To draw an action can take longer than the step.
    for action in itertools.cycle([env.action_space.sample() for _ in range(1000)]):
        if any(env.step(action)[2:4]):
            env.reset()
        yield


def random_moves(game: Any, seed: int) -> Iterator[None]:
    game.reset(seed=seed)
    for draw in itertools.cycle(np.random.default_rng(seed).random(1000).tolist()):
        seen, _, terminated, truncated, _ = game.last()
        if terminated or truncated:
            game.reset()
        else:
            [legal] = seen["action_mask"].nonzero()
            game.step(legal[int(draw * len(legal))])
            yield


def simulator_alone(job: Job, seed: int) -> Figure:
    environment = load_job(job.manifest, job.settings).spec.simulator
    with contextlib.closing(make_one(environment)) as env:
        steps = (random_moves if is_turn_based(env) else random_steps)(env, seed)
        next(steps)
        # The thread's own time is that of a whole core, whatever else the machine does.
        start, count = time.thread_time(), 0
        while (seconds := time.thread_time() - start) < SIMULATOR_SECONDS:
            count += sum(1 for _ in itertools.islice(steps, 1000))
    return Figure(count / seconds)


def write_manifest(name: str, folder: Path) -> Path:
    spec = JOBS[name] | {"stop": {"seconds": 3600}}
    if "environment" not in spec:
        if not (log := folder / "log.parquet").exists():
            record_log(log)
        spec["dataset"] = {"uri": str(log)}
    (path := folder / f"{name}.yaml").write_text(manifest_of(name, spec))
    return path


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_contest(parser, JOBS)
    options.add_window(parser, WINDOW)


def main(arguments: argparse.Namespace) -> None:
    results, usual = {}, options.window(arguments, WINDOW)
    with versions(arguments.against) as both, tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            job = Job(write_manifest(name, Path(folder)), arguments.set)
            window = usual._replace(seconds=usual.seconds * LONGER.get(name, 1))
            contestants = steady_rates(warmed(job, both), window)
            if "environment" in JOBS[name]:
                contestants["the simulator alone"] = partial(simulator_alone, job)
            results[name] = take_turns(name, contestants, arguments.rounds, arguments.tries)
    print_ratios(results)
