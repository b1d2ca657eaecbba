"""What a step of Pong costs the learner when its update costs nothing: the work of feeding a GPU."""

import argparse
import contextlib
import statistics
import timeit
from pathlib import Path

import lz4.block
import numpy as np

from benchmarks.measure import watch
from rljob.envs.make import make_native
from rljob.spec import load_job

MANIFEST = Path(__file__).with_name("feed.yaml")
WARM_UP_SECONDS = 5


def learner_seconds_per_step(manifest: Path, seconds: float) -> tuple[float, float]:
    """Over all its threads, in the kernel too. With it comes the largest policy lag."""
    with watch(manifest, ["stop={seconds: 3600}"]) as run:
        rows = run.rows()
        first = next(row for row in rows if row["updates"])
        window = [next(row for row in rows if row["seconds"] > first["seconds"] + WARM_UP_SECONDS)]
        before = sum(run.learner.cpu_times()[:2])
        while window[-1]["seconds"] < window[0]["seconds"] + seconds:
            window.append(next(rows))
        used = sum(run.learner.cpu_times()[:2]) - before
    steps = window[-1]["env_steps"] - window[0]["env_steps"]
    return used / steps, max(row["policy_lag"] for row in window)


def lz4_seconds_per_frame(manifest: Path) -> float:
    """One `lz4.block.decompress` for each unroll of the manifest's frames, on a quiet core."""
    spec = load_job(manifest).spec
    envs = make_native(spec.environment, spec.actors.envs_per_actor or 1, threads=1)
    assert envs is not None
    with contextlib.closing(envs):
        envs.reset(seed=0)
        steps = range(8 * spec.algorithm.settings.unroll_length)
        frames = np.stack([envs.step(envs.action_space.sample())[0].copy() for _ in steps])
    unrolls = np.split(frames, 8)
    blocks = [lz4.block.compress(unroll, store_size=False) for unroll in unrolls]

    def unpack() -> None:
        for block in blocks:
            lz4.block.decompress(block, uncompressed_size=unrolls[0].nbytes)

    return statistics.median(timeit.repeat(unpack, number=1, repeat=50)) / (
        len(frames) * envs.num_envs
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, nargs="?", default=MANIFEST)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=15)
    arguments = parser.parse_args()
    for _ in range(arguments.rounds):
        unpacking = lz4_seconds_per_frame(arguments.manifest)
        step, lag = learner_seconds_per_step(arguments.manifest, arguments.seconds)
        print(
            f"{step * 1e6:.2f} µs of the learner a step, and {unpacking * 1e6:.2f} µs of LZ4 alone: "
            f"{step / unpacking:.1f} times, or {1 / step:,.0f} steps/s a core; lag {lag:.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
