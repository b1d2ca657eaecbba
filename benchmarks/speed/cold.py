"""Whole jobs from launch to exit, with an empty cache of compiled steps and with a warm one.

`weights` checks that a seed gives PPO the same weights with either cache. The command fails if it
does not, or if a job fails.
"""

import argparse
import contextlib
import math
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import safetensors.numpy

from benchmarks import EVERYDAY, EXAMPLES
from benchmarks.measuring import options
from benchmarks.measuring.contest import Contestant, Scores, take_turns, warmed
from benchmarks.measuring.jobs import Job
from benchmarks.measuring.report import median, print_table
from benchmarks.measuring.versions import WORKING_TREE, versions
from benchmarks.measuring.watching import Figure, RunError, Watched
from rljob.storage import runs


def everyday(name: str, steps: int) -> Job:
    return Job(EVERYDAY / f"{name}.yaml", [f"stop={{envSteps: {steps}}}"])


# A short job ends before the compiler does, a medium one at about that time, and a long one after.
JOBS = {
    "ppo-short": everyday("ppo", 50_000),
    "ppo-medium": everyday("ppo", 300_000),
    "ppo-long": everyday("ppo", 1_000_000),
    "ppo-target": Job(EXAMPLES / "cartpole-ppo.yaml"),
    "sac-short": everyday("sac-small", 3000),
    "sac-medium": everyday("sac-small", 12_000),
    "dqn-short": everyday("dqn", 10_000),
    "dqn-medium": everyday("dqn", 60_000),
    "cartpole": Job(EXAMPLES / "cartpole.yaml"),
}
WEIGHTS = "weights"
COLD, WARM = "empty cache", "warm cache"


@contextlib.contextmanager
def watch(job: Job, cold: bool) -> Iterator[Watched]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        # torch keeps a cache of its own, which a new machine would lack too.
        caches = {"XDG_CACHE_HOME": empty, "TORCHINDUCTOR_CACHE_DIR": f"{empty}/inductor"}
        with job.watch(**(caches if cold else {})) as run:
            yield run


def seconds(job: Job, cold: bool, seed: int) -> Figure:
    with watch(job.changed(f"seed={seed}"), cold) as run:
        return run.time_to_exit()


def same_weights(settings: list[str]) -> bool:
    """A seed repeats only in one process. The job is long, so that it changes over on its way."""
    job = JOBS["ppo-long"].changed("seed=0", *settings)._replace(single_process=True)
    job.warm()
    weights = []
    for name in (COLD, WARM):
        with watch(job, name == COLD) as run:
            if math.isinf(took := run.time_to_exit().value):
                raise RunError(f"PPO failed with the {name}")
            arrays = safetensors.numpy.load_file(run.folder / runs.POLICY / "weights.safetensors")
            weights.append({key: array.tobytes() for key, array in arrays.items()})
            compiler = "a compiler ran" if run.has_compiled else "no compiler ran"
            print(f"{WEIGHTS}, {name}: {took:.1f} s, and {compiler}", flush=True)
    return weights[0] == weights[1]


def print_times(results: dict[str, Scores]) -> None:
    """The last contestant is the other version if there is one, and otherwise the warm cache."""
    names = list(next(iter(results.values())))
    rows = []
    for job, scores in results.items():
        times = [median(figures) for figures in scores.values()]
        peaks = [max(figure.peak for figure in figures) for figures in scores.values()]
        cells = (f"{time:.1f} s, {peak:,.0f} MiB" for time, peak in zip(times, peaks, strict=True))
        rows.append([job, *cells, f"{times[0] - times[-1]:+.1f} s"])
    print_table(["Job", *names, f"{COLD} less {names[-1]}"], rows)


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_contest(parser, [*JOBS, WEIGHTS])


def main(arguments: argparse.Namespace) -> None:
    results = {}
    with versions(arguments.against) as both:
        for name in filter(JOBS.__contains__, arguments.only):
            jobs = warmed(JOBS[name].changed(*arguments.set), both)
            ours = jobs.pop(WORKING_TREE.name)
            contestants: dict[str, Contestant] = {
                COLD: partial(seconds, ours, True),
                WARM: partial(seconds, ours, False),
                **{other: partial(seconds, job, False) for other, job in jobs.items()},
            }
            results[name] = take_turns(name, contestants, arguments.rounds, arguments.tries)
    if results:
        print_times(results)
    if WEIGHTS in arguments.only:
        if not same_weights(arguments.set):
            sys.exit("PPO's weights differ between the empty cache and the warm one.")
        print("PPO's weights are the same bytes with the empty cache and the warm one.")
    figures = (each for scores in results.values() for own in scores.values() for each in own)
    if any(math.isinf(figure.value) for figure in figures):
        sys.exit("A job failed.")
