"""The CUDA tests and the figures that need a GPU, as one table, in under eight minutes.

`--device cpu` rehearses the figures on a machine with no GPU.
"""

import argparse
import contextlib
import math
import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks import EXAMPLES, ROOT, WORKLOADS
from benchmarks.measuring.watching import rate, watch
from benchmarks.peers.__main__ import measure as measure_peer, python_of
from benchmarks.speed.workloads import machine
from rljob._runtime import threads
from rljob.envs.make import make_native
from rljob.spec import load_job

PONG, SAC = WORKLOADS / "c.yaml", WORKLOADS / "sac.yaml"
CARTPOLE = WORKLOADS / "a_native.yaml"
WARM_UP_SECONDS, WINDOW_SECONDS = 3, 8
TEST_SECONDS, SOLVING_SECONDS = 120, 120
ENVS_PER_ACTOR = 32


class Row(NamedTuple):
    name: str
    unit: str
    target: str
    measure: Callable[[], float]


def failed_tests() -> float:
    """Every algorithm trains and resumes on CUDA in these."""
    workers = f"--numprocesses={min(8, threads.machine_cores())}"
    command = [sys.executable, "-m", "pytest", "tests/algorithms", "-m", "gpu", "-q", workers]
    done = subprocess.run(
        command, cwd=ROOT, timeout=TEST_SECONDS, capture_output=True, text=True, check=False
    )
    print(done.stdout, done.stderr, flush=True)
    failed = sum(line.startswith(("FAILED", "ERROR")) for line in done.stdout.splitlines())
    return max(failed, bool(done.returncode))


def simulate(seed: int) -> float:
    """Steps per second of one actor's environments, with no policy."""
    envs = make_native(load_job(PONG).spec.simulator, ENVS_PER_ACTOR, threads=1)
    assert envs is not None
    with contextlib.closing(envs):
        envs.reset(seed=seed)
        start, steps = time.monotonic(), 0
        while (seconds := time.monotonic() - start) < WINDOW_SECONDS:
            envs.step(envs.action_space.sample())
            steps += ENVS_PER_ACTOR
    return steps / seconds


def simulators_alone() -> float:
    cores = threads.machine_cores()
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        return sum(pool.map(simulate, range(cores), chunksize=1))


def trained(manifest: Path, *settings: str) -> float:
    stop = "stop={seconds: 40}"
    return rate(manifest, [*settings, stop], WARM_UP_SECONDS, WINDOW_SECONDS).value


def sac_updates(*settings: str) -> float:
    return trained(SAC, *settings) / load_job(SAC).spec.algorithm.settings.batch_size


def sample_factory(device: str) -> float:
    options = (f"--device={device}", f"--workers={threads.machine_cores()}", "--threads=1")
    timing = {"warm_up": WARM_UP_SECONDS, "seconds": WINDOW_SECONDS}
    return measure_peer("sample-factory", "c", *options, **timing).value


def seconds_to_solve_pong(*settings: str) -> float:
    with watch(EXAMPLES / "pong.yaml", settings) as run:
        return run.seconds_to_succeed()


def rows(device: str) -> Iterator[Row]:
    eager = (f"learner.device={device}",)
    graphs = (*eager, "learner.cudaGraphs=true")
    # One core is left for the learner's update, and one for its inference and its streams.
    actors = (
        f"actors.replicas={max(1, threads.machine_cores() - 2)}",
        f"actors.envsPerActor={ENVS_PER_ACTOR}",
    )
    central = (*actors, "actors.inference=central")

    if device == "cuda":
        yield Row("CUDA tests", "failed", "0", failed_tests)
    yield Row("Pong, the simulators alone", "steps/s", "", simulators_alone)
    for name, settings in {
        "local inference": (*eager, *actors),
        "central inference": (*eager, *central),
        "central inference and graphs": (*graphs, *central),
    }.items():
        target = "80% of the simulators alone"
        yield Row(f"Pong, {name}", "steps/s", target, partial(trained, PONG, *settings))
    if python_of("sample-factory").exists():
        yield Row("Pong, Sample Factory", "steps/s", "below ours", partial(sample_factory, device))
    yield Row("SAC", "updates/s", "", partial(sac_updates, *eager))
    yield Row("SAC, graphs", "updates/s", "1,500", partial(sac_updates, *graphs))
    for choice in ("cpu", device):
        measure = partial(trained, CARTPOLE, f"learner.device={choice}")
        yield Row(f"CartPole, the learner on {choice}", "steps/s", "", measure)
    solve = partial(seconds_to_solve_pong, *graphs, *central, f"stop.seconds={SOLVING_SECONDS}")
    yield Row("Pong, from launch to +18", "s", "120", solve)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--only", default="", help="the rows whose name has this text")


def main(arguments: argparse.Namespace) -> None:
    if arguments.device == "cuda" and not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device: use --device cpu to rehearse")
    start, lines, broken = time.monotonic(), [], False
    for row in rows(arguments.device):
        if arguments.only in row.name:
            # Device time is short, so one part's fault must not cost the others their figures.
            try:
                value = row.measure()
                figure = f"{value:,.0f} {row.unit}" if math.isfinite(value) else "not reached"
                broken |= row.unit == "failed" and value > 0
            except (RuntimeError, subprocess.TimeoutExpired) as error:
                figure, broken = f"failed: {error}", True
            lines.append(f"| {row.name} | {figure} | {row.target} |")
            print(lines[-1], flush=True)
    card = torch.cuda.get_device_name() if arguments.device == "cuda" else "No GPU"
    print(f"\n{card}, {machine()}, {time.monotonic() - start:.0f} s\n")
    print("| Figure | Measured | Target |", "|---|---|---|", *lines, sep="\n")
    sys.exit(broken)
