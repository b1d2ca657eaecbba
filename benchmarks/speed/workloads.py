"""Workloads A, B, C and SAC, in turns with any peers."""

import argparse
import json
import math
import platform
import shlex
import statistics
import subprocess
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import WORKLOADS
from benchmarks.measuring.watching import WARM_UP_SECONDS, WINDOW_SECONDS, Figure, rate, watch
from rljob._runtime import threads

NAMES = ("a_plain", "a_native", "b", "c", "sac")
TIMED = "b"
QUIET_CORES = 0.15
TRIES = 3

Results = dict[str, dict[str, list[Figure]]]


def ours(workload: str, quick: bool, seed: int) -> Figure:
    manifest, seeded = WORKLOADS / f"{workload}.yaml", [f"seed={seed}"]
    if workload != TIMED:
        return rate(manifest, seeded, *((1, 2) if quick else (WARM_UP_SECONDS, WINDOW_SECONDS)))
    with watch(manifest, seeded) as run:
        return run.figure(run.seconds_to_succeed())


def theirs(workload: str, command: Sequence[str], seed: int) -> Figure:
    report = json.loads(subprocess.check_output([*command, f"--seed={seed}"]).splitlines()[-1])
    value = report.get("solved_s", math.inf) if workload == TIMED else report["steps_per_s"]
    return Figure(value, report["peak_pss_mb"], report["other_cores"])


def when_quiet(measure: Callable[[], Figure], tries: int) -> Figure:
    """Measures again if other programs took a part of the machine."""
    figure = measure()
    for _ in range(tries - 1):
        if figure.other_cores > QUIET_CORES:
            figure = measure()
    return figure


def median(figures: Sequence[Figure]) -> float:
    return statistics.median(figure.value for figure in figures)


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    fields = {key.strip(): value for key, _, value in (line.partition(":") for line in lines)}
    flags = [name for name in ("avx2", "avx512f", "avx512_bf16") if name in fields.get("flags", "")]
    versions = [f"{name} {version(name)}" for name in ("rljob", "torch", "gymnasium", "ale-py")]
    return (
        f"{threads.machine_cores()} cores of{fields.get('model name', ' ?')} ({', '.join(flags)}), "
        f"Python {platform.python_version()}, {', '.join(versions)}"
    )


def table(results: Results) -> str:
    rows = ["| Workload | Library | Median | Range | Peak MiB | rljob is |", "|---" * 6 + "|"]
    for workload, contestants in results.items():
        unit, form = ("s", ".1f") if workload == TIMED else ("steps/s", ",.0f")
        for name, figures in contestants.items():
            values = [figure.value for figure in figures]
            lead = (median(contestants["rljob"]) / median(figures)) ** (-1 if unit == "s" else 1)
            rows.append(
                f"| {workload} | {name} | {median(figures):{form}} {unit} "
                f"| {min(values):{form}} to {max(values):{form}} "
                f"| {max(figure.megabytes for figure in figures):,.0f} | {lead:.2f}× |"
            )
    return "\n".join(rows)


def draw(results: Mapping[str, Mapping[str, Sequence[Figure]]], path: Path) -> None:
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
    parser.add_argument("--only", action="append", choices=NAMES)
    parser.add_argument("--rounds", type=int, default=3, help="each has a seed of its own")
    parser.add_argument("--quick", action="store_true", help="one short round")
    parser.add_argument("--chart", type=Path)
    parser.add_argument(
        "--peers",
        type=Path,
        help="lines of WORKLOAD NAME COMMAND. A command takes --seed, and prints JSON with "
        "steps_per_s or solved_s, peak_pss_mb and other_cores",
    )


def main(arguments: argparse.Namespace) -> None:
    lines = arguments.peers.read_text().splitlines() if arguments.peers else []
    peers = [words for line in lines if (words := shlex.split(line, comments=True))]
    results: Results = {}
    for workload in arguments.only or NAMES:
        contestants = {"rljob": partial(ours, workload, arguments.quick)}
        contestants |= {p[1]: partial(theirs, workload, p[2:]) for p in peers if p[0] == workload}
        results[workload] = {name: [] for name in contestants}
        for seed in range(1 if arguments.quick else arguments.rounds):
            for name, measure in contestants.items():
                figure = when_quiet(partial(measure, seed), 1 if arguments.quick else TRIES)
                results[workload][name].append(figure)
                others = f"other programs took {figure.other_cores:.2f} cores"
                print(f"{workload}, {name}, seed {seed}: {figure.value:,.1f}; {others}", flush=True)
    print(f"\n{machine()}\n\n{table(results)}")
    if arguments.chart:
        draw(results, arguments.chart)
