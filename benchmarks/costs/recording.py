"""The everyday jobs with evaluations, with and without their videos and traces."""

import argparse
import statistics

from benchmarks import MANIFESTS
from benchmarks.learning.research import result_of
from benchmarks.measuring import options
from benchmarks.measuring.jobs import Job

STEPS = {"ppo-one-env": 400_000, "ppo": 1_200_000, "sac-small": 90_000, "sac": 8000, "dqn": 400_000}
"""Each takes some 15 seconds. Recordings thin out, so a longer run loses less."""
_EVALUATIONS = 10


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_only(parser, STEPS)
    parser.add_argument("--runs", type=int, default=3)


def main(arguments: argparse.Namespace) -> None:
    for name in arguments.only:
        evaluation = f"evaluation={{episodes: 2, intervalEnvSteps: {STEPS[name] // _EVALUATIONS}}}"
        plain = Job(MANIFESTS / f"everyday/{name}.yaml", [evaluation])
        plain.warm()
        plain = plain.changed(f"stop={{envSteps: {STEPS[name]}}}")
        jobs = plain, plain.changed("evaluation.record=true")
        pairs = [[result_of(job).seconds for job in jobs] for _ in range(arguments.runs)]
        ratios = [recorded / without for without, recorded in pairs]
        each = ", ".join(f"{ratio:.3f}" for ratio in ratios)
        print(
            f"{name}: training takes {statistics.median(ratios):.3f} times as long ({each})",
            flush=True,
        )
