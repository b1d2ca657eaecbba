"""The learner's resident memory at each minute of a run."""

import argparse
from pathlib import Path

from benchmarks import WORKLOADS
from benchmarks.measuring import options
from benchmarks.measuring.jobs import Job


def add_options(parser: argparse.ArgumentParser) -> None:
    default = WORKLOADS / "a_plain.yaml"
    parser.add_argument("manifest", type=Path, nargs="?", default=default)
    parser.add_argument("--minutes", type=int, default=10)
    options.add_set(parser)


def main(arguments: argparse.Namespace) -> None:
    with Job(arguments.manifest, arguments.set).watch() as run:
        rows = run.rows()
        for minute in range(1, arguments.minutes + 1):
            row = next(row for row in rows if row["seconds"] >= 60 * minute)
            counts = f"{row['env_steps']:,.0f} steps and {row['updates']:,.0f} updates"
            megabytes = run.learner.memory_info().rss / 2**20
            print(f"minute {minute}: {megabytes:.1f} MiB after {counts}", flush=True)
