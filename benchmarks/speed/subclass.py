"""PPO with the manual's auxiliary loss, beside plain PPO."""

import argparse
import contextlib
import re
import tempfile
from pathlib import Path

from benchmarks import EXAMPLES
from benchmarks.measuring import contest, options
from benchmarks.measuring.jobs import Job
from benchmarks.measuring.watching import Window

WINDOW = Window(column="env_steps")
_PAGE = EXAMPLES.parent / "docs/how-to/change-an-algorithm.md"
_FILE = re.compile(r'^```\w+ title="(.+?)"\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_window(parser, WINDOW)


def main(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, body in _FILE.findall(_PAGE.read_text(encoding="utf-8")):
            Path(name).write_text(body, encoding="utf-8")
        changed = Job(Path("predictive.yaml"), ["stop={seconds: 3600}"])
        jobs = {"subclass": changed, "plain": changed.changed("algorithm={ppo: {}}")}
        for each in jobs.values():
            each.warm()
        rates = contest.steady_rates(jobs, options.window(arguments, WINDOW))
        contest.take_turns("ppo", rates, 3, tries=2)
