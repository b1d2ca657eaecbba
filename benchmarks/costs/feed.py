"""What a step of Pong costs the learner when its update is free: the work of feeding a GPU."""

import argparse
import contextlib
import itertools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import lz4.block
import numpy as np

from benchmarks import MANIFESTS
from benchmarks.measuring.jobs import Job
from rljob._runtime import process
from rljob.envs.make import make_native
from rljob.spec import load_job

MANIFEST = MANIFESTS / "feed.yaml"
WARM_UP_SECONDS = 5


class Costs(NamedTuple):
    """Seconds of core time for one step."""

    learner: float
    """Over all its threads, in the kernel too."""
    lz4_meanwhile: float
    """Of unpacking the frame alone, sharing cores and caches with the job as the learner does."""
    lz4_quiet: float
    """The same again and again on an idle machine."""
    lag: float


def unpacker(manifest: Path) -> Callable[[], float]:
    """Times one `lz4.block.decompress` of an unroll of the manifest's frames."""
    spec = load_job(manifest).spec
    envs = make_native(spec.simulator, spec.actors.envs_per_actor or 1, threads=1)
    assert envs is not None
    with contextlib.closing(envs):
        envs.reset(seed=0)
        steps = range(8 * spec.algorithm.settings.unroll_length)
        frames = np.stack([envs.step(envs.action_space.sample())[0].copy() for _ in steps])
    unrolls = np.split(frames, 8)
    blocks = itertools.cycle([lz4.block.compress(unroll, store_size=False) for unroll in unrolls])
    size, count = unrolls[0].nbytes, len(unrolls[0]) * envs.num_envs

    def unpack() -> float:
        start = time.thread_time()
        lz4.block.decompress(next(blocks), uncompressed_size=size)
        return (time.thread_time() - start) / count

    return unpack


def measure(manifest: Path, seconds: float) -> Costs:
    unpack = unpacker(manifest)
    quiet, meanwhile = [unpack() for _ in range(200)], []
    job = Job(manifest, ["stop={seconds: 3600}"])
    job.warm()
    with job.watch() as run:
        rows = run.rows()
        first = next(row for row in rows if row["updates"])
        window = [next(row for row in rows if row["seconds"] > first["seconds"] + WARM_UP_SECONDS)]
        before = sum(run.learner.cpu_times()[:2])
        while window[-1]["seconds"] < window[0]["seconds"] + seconds:
            meanwhile.append(unpack())
            window.append(next(rows))
        used = sum(run.learner.cpu_times()[:2]) - before
    steps = window[-1]["env_steps"] - window[0]["env_steps"]
    lag = max(row["policy_lag"] for row in window)
    return Costs(used / steps, statistics.median(meanwhile), statistics.median(quiet), lag)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("manifest", type=Path, nargs="?", default=MANIFEST)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=15)


def main(arguments: argparse.Namespace) -> None:
    # With the allocator's own settings, page faults would make LZ4 look ten times as slow.
    process.settle()
    for _ in range(arguments.rounds):
        learner, meanwhile, quiet, lag = measure(arguments.manifest, arguments.seconds)
        print(
            f"A step takes the learner {learner * 1e6:.2f} µs, which allows {1 / learner:,.0f} a "
            f"second, at a lag of {lag:.0f}. That is {learner / meanwhile:.1f} times LZ4 alone "
            f"meanwhile ({meanwhile * 1e6:.2f} µs), and {learner / quiet:.1f} times LZ4 on an "
            f"idle machine ({quiet * 1e6:.2f} µs).",
            flush=True,
        )
