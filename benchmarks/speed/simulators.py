"""Simulators that are slow, that are programs, and that speak tensors."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks import EXAMPLES, MANIFESTS
from benchmarks.measuring import contest, options, peers
from benchmarks.measuring.jobs import Job
from benchmarks.measuring.watching import Window

WINDOW = Window(column="env_steps")
UNEVEN = Job(MANIFESTS / "simulators/uneven.yaml")
# The count of simulators, the seconds of a usual and of a long step, and the share of long ones.
PACES = {"uneven": (64, 0.005, 2, 0.01), "even": (32, 0.01, 0, 0), "many": (256, 0.05, 0, 0)}
# Long steps are rare, and PPO's steps arrive in rounds of about ten seconds.
_UNEVEN_SECONDS = 120


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_only(parser, [*PACES, "program", "tensors"])
    options.add_window(parser, WINDOW)
    parser.add_argument("--rounds", type=int, default=3, help="of `tensors` (default: %(default)s)")
    peers.add_options(parser, ["rsl-rl"])


def main(arguments: argparse.Namespace) -> None:
    window = options.window(arguments, WINDOW)
    for name in arguments.only:
        if name in PACES:
            _paced(name, window)
        elif name == "program":
            _program(window)
        else:
            _tensors(window, arguments.rounds, peers.chosen(arguments, ["rsl-rl"]))


def _paced(name: str, window: Window) -> None:
    count, seconds, long_seconds, share = PACES[name]
    kwargs = {"seconds": seconds, "long_seconds": long_seconds, "share": share}
    wrapper = {"name": "benchmarks.simulators.sleeper:Uneven", "kwargs": kwargs}
    job = UNEVEN.changed(f"environment.wrappers=[{wrapper}]", f"actors.envsPerActor={count}")
    allowed = count / ((1 - share) * seconds + share * long_seconds)
    alone = job.changed("actors.envsPerActor=2").rate(window._replace(warm_up=0, seconds=2)).steady
    for algorithm in ("appo", "ppo"):
        longer = _UNEVEN_SECONDS if share else 3 * window.seconds
        found = job.changed(f"algorithm={{{algorithm}: {{}}}}").rate(
            window._replace(seconds=longer)
        )
        print(
            f"{name}, {algorithm}: {found.value:,.0f} steps/s, or {found.value / allowed:.0%} "
            f"of {allowed:,.0f}; {(found.steady - alone) / (count - 2):.1f} MiB for each simulator",
            flush=True,
        )


def _program(window: Window) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, program = EXAMPLES / "programs/cartpole.c", Path(folder, "cartpole")
        subprocess.run(["cc", "-O2", "-o", program, source, "-lm"], check=True)
        settings = [f"environment.command=[{program}]", "stop={seconds: 3600}"]
        job = Job(source.with_suffix(".yaml"), settings)
        job.warm()
        print(f"program: {job.rate(window).value:,.0f} steps/s", flush=True)


def _tensors(window: Window, rounds: int, others: list[peers.Peer]) -> None:
    job = Job(MANIFESTS / "simulators/tensors.yaml")
    jobs = {"rljob": job, "rljob, one process": job._replace(single_process=True)}
    for each in jobs.values():
        each.warm()
    contestants = contest.steady_rates(jobs, window)
    for peer in others:
        contestants[peer.name] = lambda seed, peer=peer: peer.rate(  # type: ignore[misc]
            window, "run_rsl_rl", "tensors", f"--seed={seed}"
        )
    contest.take_turns("tensors", contestants, rounds, tries=2)
