"""Workloads A, B, C and SAC, in turns with Stable-Baselines3, Sample Factory and RLlib."""

import argparse
import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from benchmarks import WORKLOADS
from benchmarks.measuring import options, peers
from benchmarks.measuring.contest import Contestant, Scores, take_turns, warmed
from benchmarks.measuring.jobs import Job
from benchmarks.measuring.report import median, print_ratios
from benchmarks.measuring.versions import versions
from benchmarks.measuring.watching import Figure, Window

NAMES = ("a_plain", "a_native", "b", "c", "sac")
TIMED = "b"
# The workloads that each peer has, with the number of threads that is fastest on two cores.
THREADS = {
    "sb3": {"a_plain": 2, "a_native": 2, "b": 1, "c": 2, "sac": 2},
    "sample-factory": {"a_plain": 1, "a_native": 2, "c": 1},
    "rllib": {"a_plain": 1, "a_native": 1, "c": 1},
}


def ours(workload: str, job: Job, window: Window, seed: int) -> Figure:
    with job.changed(f"seed={seed}").watch() as run:
        return run.time_to_result() if workload == TIMED else run.rate(window)


def theirs(workload: str, peer: peers.Peer, window: Window, seed: int) -> Figure:
    script = f"run_{peer.library.replace('-', '_')}"
    flags = (f"--seed={seed}", f"--threads={THREADS[peer.library][workload]}")
    if workload != TIMED:
        return peer.rate(window, script, workload, *flags)
    with peer.watch(script, workload, *flags) as run:
        return run.time_to_result()


def draw(results: Mapping[str, Scores], path: Path) -> None:
    from matplotlib.figure import Figure as Page

    page = Page(figsize=(9, 5), layout="constrained")
    for index, (workload, contestants) in enumerate(results.items()):
        axes, timed = page.add_subplot(3, 2, index + 1), workload == TIMED
        medians = {name: median(each) for name, each in contestants.items()}
        medians = {name: value for name, value in medians.items() if math.isfinite(value)}
        colours = ["tab:blue" if name == "rljob" else "silver" for name in medians]
        bars = axes.barh(list(medians), list(medians.values()), color=colours)
        axes.bar_label(bars, fmt="{:,.1f}" if timed else "{:,.0f}", padding=3)
        title = workload.capitalize().replace("_", ", ")
        what = "seconds to the target (fewer is better)" if timed else "trained steps per second"
        axes.set_title(
            f"{workload.upper() if workload == 'sac' else title}: {what}", size=10, loc="left"
        )
        axes.set(xticks=[], xlim=(0, 1.2 * max(medians.values())))
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    page.savefig(path)


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_contest(parser, NAMES)
    options.add_window(parser, Window())
    peers.add_options(parser, THREADS)
    text = "checks that each workload runs: one short round, with no peer and no compiling"
    parser.add_argument("--quick", action="store_true", help=text)
    parser.add_argument("--chart", type=Path, help="where to draw the medians")


def main(arguments: argparse.Namespace) -> None:
    if arguments.quick:
        vars(arguments).update(rounds=1, tries=1, warm_up=1, seconds=2, peers=[])
    window, rivals = options.window(arguments, Window()), peers.chosen(arguments, THREADS)
    results = {}
    with versions(arguments.against) as both:
        for workload in arguments.only:
            job = Job(WORKLOADS / f"{workload}.yaml", arguments.set)
            if arguments.quick:
                eager = job.changed("learner.compile=false")
                jobs = {version.name: eager._replace(version=version) for version in both}
            else:
                jobs = warmed(job, both)
            contestants: dict[str, Contestant] = {
                name: partial(ours, workload, each, window) for name, each in jobs.items()
            }
            for peer in rivals:
                if workload in THREADS[peer.library]:
                    contestants[peer.name] = partial(theirs, workload, peer, window)
            results[workload] = take_turns(workload, contestants, arguments.rounds, arguments.tries)
    print_ratios(results, timed={TIMED})
    if arguments.chart:
        draw(results, arguments.chart)
