"""Everyday PPO, SAC and DQN jobs, in turns with RLtools, SBX and Stable-Baselines3.

Every library has the same environments, networks, batches and updates for each step. A figure is
env steps a second in the steady state, which leaves out start-up and compiling.
"""

import argparse
import json
from functools import partial
from typing import Any

import yaml

from benchmarks import EVERYDAY
from benchmarks.measuring import options, peers
from benchmarks.measuring.contest import steady_rates, take_turns, warmed
from benchmarks.measuring.jobs import Job
from benchmarks.measuring.report import print_ratios
from benchmarks.measuring.versions import versions
from benchmarks.measuring.watching import Figure, Window

JOBS = ("ppo-one-env", "ppo", "sac-small", "sac", "dqn")
ALGORITHMS = {"rltools": {"ppo", "sac"}, "sbx": {"ppo", "sac", "dqn"}, "sb3": {"ppo", "sac", "dqn"}}
WINDOW = Window(warm_up=4, seconds=10, column="env_steps", updates=50)


def theirs(peer: peers.Peer, spec: dict[str, Any], window: Window, seed: int) -> Figure:
    return peer.rate(window, "everyday", peer.library, json.dumps(spec), f"--seed={seed}")


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_contest(parser, JOBS)
    options.add_window(parser, WINDOW)
    peers.add_options(parser, ALGORITHMS)


def main(arguments: argparse.Namespace) -> None:
    window, rivals = options.window(arguments, WINDOW), peers.chosen(arguments, ALGORITHMS)
    results = {}
    with versions(arguments.against) as both:
        for name in arguments.only:
            job = Job(EVERYDAY / f"{name}.yaml", arguments.set)
            spec = yaml.safe_load(job.manifest.read_text())["spec"]
            contestants = steady_rates(warmed(job, both), window)
            for peer in rivals:
                if spec["algorithm"].keys() <= ALGORITHMS[peer.library]:
                    contestants[peer.name] = partial(theirs, peer, spec, window)
            results[name] = take_turns(name, contestants, arguments.rounds, arguments.tries)
    print_ratios(results)
