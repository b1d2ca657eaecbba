"""Pairs of runs that differ in one setting, such as the number of actors or compiling."""

import argparse
from typing import NamedTuple

from benchmarks import WORKLOADS
from benchmarks.measuring import options
from benchmarks.measuring.jobs import Job
from benchmarks.measuring.watching import Window

APEX = ["algorithm={apex: {replayRatio: 1}}", "actors.envsPerActor=64"]
PPO = ["algorithm={ppo: {batchSize: 64}}", "actors.envsPerActor=16"]


def sleeping(seconds: float) -> list[str]:
    wrapper = {"name": "benchmarks.simulators.sleeper:Sleeping", "kwargs": {"seconds": seconds}}
    batches = "algorithm.impala={unrollLength: 16, batchSize: 64}"
    actors = ["actors.envsPerActor=4", "actors.workers=false"]
    return [f"environment.wrappers=[{wrapper}]", *actors, batches]


class Pair(NamedTuple):
    workload: str
    shared: list[str]
    field: str
    values: tuple[object, object]
    actors: tuple[int, int] = (1, 1)
    """Those that must have joined before the clock starts."""


INFERENCE = ("actors.inference", ("local", "central"))
COMPILE = ("learner.compile", (False, True))
PAIRS = {
    "actors-20ms": Pair("a_plain", sleeping(0.02), "actors.replicas", (1, 32), (1, 32)),
    "actors-5ms": Pair("a_plain", sleeping(0.005), "actors.replicas", (1, 32), (1, 32)),
    "environments": Pair("a_plain", [], "actors.envsPerActor", (64, 640)),
    "capacity": Pair("a_native", APEX, "algorithm.apex.capacity", (20_000, 200_000)),
    "compile-ppo": Pair("a_native", PPO, *COMPILE),
    "compile-impala": Pair("a_native", [], *COMPILE),
    "compile-sac": Pair("sac", [], *COMPILE),
    "central-cartpole": Pair("a_plain", [], *INFERENCE),
    "central-pong": Pair("c", [], *INFERENCE),
    "central-sleeping": Pair(
        "a_plain", [*sleeping(0.005), "actors.replicas=32"], *INFERENCE, (32, 32)
    ),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_only(parser, PAIRS)
    options.add_window(parser, Window())


def main(arguments: argparse.Namespace) -> None:
    for name in arguments.only:
        pair, rates = PAIRS[name], []
        manifest = WORKLOADS / f"{pair.workload}.yaml"
        for value, actors in zip(pair.values, pair.actors, strict=True):
            setting = f"{pair.field}={value}"
            job = Job(manifest, [*pair.shared, setting])
            job.warm()
            found = job.rate(options.window(arguments, Window(actors=actors)))
            rates.append(found.value)
            print(f"{name}, {setting}: {found.value:,.0f} steps/s, {found.peak:,.0f} MiB")
        print(f"{name}: {rates[1] / rates[0]:.2f} times", flush=True)
