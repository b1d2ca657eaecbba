"""Contestants that take turns at a job, since a shared machine's speed drifts."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from benchmarks.measuring.jobs import Job
from benchmarks.measuring.versions import Version
from benchmarks.measuring.watching import Figure, Window

_QUIET_CORES = 0.15

Contestant = Callable[[int], Figure]
"""Takes a seed."""
Scores = dict[str, list[Figure]]
"""By contestant. The others are compared with the first."""


def take_turns(job: str, contestants: Mapping[str, Contestant], rounds: int, tries: int) -> Scores:
    scores: Scores = {name: [] for name in contestants}
    for seed in range(rounds):
        for name, measure in contestants.items():
            figure = measure(seed)
            for _ in range(tries - 1):
                if figure.other_cores > _QUIET_CORES:
                    figure = measure(seed)
            scores[name].append(figure)
            others = f"other programs took {max(0, figure.other_cores):.2f} cores"
            print(f"{job}, {name}, seed {seed}: {figure.value:,.1f}; {others}", flush=True)
    return scores


def warmed(job: Job, versions: Iterable[Version]) -> dict[str, Job]:
    jobs = {version.name: job._replace(version=version) for version in versions}
    for each in jobs.values():
        each.warm()
    return jobs


def steady_rates(jobs: Mapping[str, Job], window: Window) -> dict[str, Contestant]:
    def rate(job: Job, seed: int) -> Figure:
        return job.changed(f"seed={seed}").rate(window)

    return {name: partial(rate, job) for name, job in jobs.items()}
