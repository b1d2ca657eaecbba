"""What schedules, a callback and a tracker together cost workload A, in alternating runs."""

import argparse
from statistics import median

import rljob
from benchmarks import WORKLOADS
from benchmarks.measuring.jobs import Job
from benchmarks.measuring.watching import Window

SCHEDULES = (
    "schedules=[{target: algorithm.entropyWeight, points: [[0, 0.01], [1e8, 0]]}, "
    "{target: algorithm.learningRate, shape: cosine, points: [[0, 6e-4], [1e8, 0]]}, "
    "{target: environment.gravity, points: [[0, 9.8], [1e8, 12]]}]"
)


class Busy(rljob.Callback):
    def after_update(self, training: rljob.Training) -> None:
        training.log("best", max(training.recent_returns(100), default=0))


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mlflow", help="the URI of a tracking server")
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--form", choices=("plain", "native"), default="plain")


def main(arguments: argparse.Namespace) -> None:
    extras = [
        SCHEDULES,
        "callbacks=[{name: 'benchmarks.costs.experiment:Busy'}]",
        f"tracking.mlflow.uri={arguments.mlflow}",
    ]
    manifest, ratios = WORKLOADS / f"a_{arguments.form}.yaml", []
    for _ in range(arguments.pairs):
        bare, full = (Job(manifest, each).rate(Window(2, 20)).value for each in ([], extras))
        ratios.append(full / bare)
        print(f"{bare:,.0f} steps/s without them, and {full:,.0f} with them", flush=True)
    print(f"The median ratio is {median(ratios):.3f}")
