"""The time of one call of `Policy.act` on one thread, beside Stable-Baselines3's `predict`."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import ROOT
from benchmarks.measuring import options, peers, policies, report
from benchmarks.measuring.versions import versions


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_only(parser, policies.POLICIES)
    peers.add_options(parser, ["sb3"])
    text = "a git revision of rljob, which takes turns with the working tree"
    parser.add_argument("--against", metavar="REV", help=text)
    parser.add_argument("--rounds", type=int, default=3)


def main(arguments: argparse.Namespace) -> None:
    rows = []
    with versions(arguments.against) as both, tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            policy = str(policies.saved(name, both[-1], Path(folder)))
            own = [sys.executable, "-m", "benchmarks.peers.one_call", policy]
            commands = {each.name: (own, each.root, each.environment()) for each in both}
            for peer in peers.chosen(arguments, ["sb3"]) if name == "cartpole" else ():
                commands[peer.name] = (peer.command("one_call", "sb3"), ROOT, {})
            found: dict[str, list[list[float]]] = {contestant: [] for contestant in commands}
            for _ in range(arguments.rounds):
                for contestant, (command, root, environment) in commands.items():
                    printed = subprocess.check_output(command, cwd=root, env=environment or None)
                    found[contestant].append(json.loads(printed))
            for contestant, rounds in found.items():
                medians = map(statistics.median, zip(*rounds, strict=True))
                rows.append([name, contestant, *(f"{1e6 * each:,.0f}" for each in medians)])
    report.print_table(
        ("Policy", "Contestant", "Best, µs", "Exploring, µs", "Batch of 64, µs"), rows
    )
