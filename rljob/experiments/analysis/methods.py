"""Groups of runs as methods that were each tried on the same tasks, and how they rank."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rljob.errors import InputError
from rljob.experiments.analysis import statistics
from rljob.experiments.analysis.estimates import tested_return
from rljob.experiments.analysis.groups import Group, spelled_settings
from rljob.spec.outcome import Estimate

Ranges = Mapping[str, tuple[float, float]]
"""By task, the scores that count as 0 and as 1."""

_NO_PART_OF_A_TASK = ("environment.infoMetrics", "environment.vectorization")


class Method(NamedTuple):
    name: str
    groups: list[Group]
    finals: dict[str, Estimate]
    """By task, the mean over the seeds, in the task's own units."""
    iqm: Estimate
    improvements: dict[str, Estimate]
    """By the name of each other method, the probability that this one beats it."""


class Ranking(NamedTuple):
    methods: list[Method]
    """The best comes first."""
    tasks: list[str]
    score: str
    notes: list[str]


def ranking(groups: Sequence[Group], metric: Mapping[str, Any] | None, ranges: Ranges) -> Ranking:
    """By the return, or by the `metric` of `evaluation` that all the groups have."""
    names = _method_names(groups, tasks := _tasks(groups))
    table = defaultdict[str, dict[str, np.ndarray]](dict)
    for group, task, name in zip(groups, tasks, names, strict=True):
        if len(scores := _scores(group, bool(metric))):
            table[name][task] = scores
    shared = [task for task in dict.fromkeys(tasks) if all(task in own for own in table.values())]
    notes = [f"{t} is left out, since not every row has it." for t in sorted({*tasks} - {*shared})]
    score, sign = (metric["name"], -1 if metric["minimize"] else 1) if metric else ("return", 1)
    if not (table and shared):
        return Ranking([], [], score, notes)
    scales = _scales(table, shared, ranges, sign, notes)
    # Scaled scores are better the higher they are, and raw ones keep their own direction.
    direction = 1 if scales else sign
    scaled = {
        name: [(own[t] - scales[t][0]) / scales[t][1] if scales else own[t] for t in shared]
        for name, own in table.items()
    }
    upwards = {name: [direction * each for each in own] for name, own in scaled.items()}
    methods = [
        Method(
            name,
            [group for group, own in zip(groups, names, strict=True) if own == name],
            {
                task: statistics.bootstrapped(statistics.mean, [table[name][task]])
                for task in shared
            },
            statistics.bootstrapped(statistics.interquartile_mean, scaled[name]),
            {},
        )
        for name in table
    ]
    methods.sort(key=lambda each: -direction * each.iqm.mean)
    # All pairs would take minutes for the trials of a search.
    for other in methods[1:]:
        pair = upwards[methods[0].name], upwards[other.name]
        found = statistics.bootstrapped(statistics.probability_of_improvement, *pair)
        # Of one seed against one, it would be 1 however small the difference.
        if found.interval:
            methods[0].improvements[other.name] = found
    return Ranking(methods, shared, score, notes)


def _is_of_task(path: str) -> bool:
    return path.startswith("environment.") and path not in _NO_PART_OF_A_TASK


def _tasks(groups: Sequence[Group]) -> list[str]:
    """Each is named by its environment, and by what else tells it from those of that name."""
    subjects = [group.runs[0].log or group.runs[0].job.spec.subject for group in groups]
    names = []
    for group, subject in zip(groups, subjects, strict=True):
        namesakes = [each for each, own in zip(groups, subjects, strict=True) if own == subject]
        own = {k: v for k, v in group.differences(namesakes).items() if _is_of_task(k)}
        names.append(" ".join([subject, *spelled_settings(own)]))
    return names


def _method_names(groups: Sequence[Group], tasks: Sequence[str]) -> list[str]:
    """A setting that differs only between tasks, as a budget or a default may, is the task's."""
    rivals, varied = (
        defaultdict[tuple[str, str], list[Group]](list),
        defaultdict[str, set[str]](set),
    )
    for group, task in zip(groups, tasks, strict=True):
        rivals[_algorithm(group), task].append(group)
    for (algorithm, _), each in rivals.items():
        varied[algorithm].update(path for group in each for path in group.differences(each))
    names = []
    for group in groups:
        own = {k: v for k, v in group.settings.items() if k in varied[_algorithm(group)]}
        names.append(" ".join([_algorithm(group), *spelled_settings(own)]))
    return names


def _algorithm(group: Group) -> str:
    return group.runs[0].job.spec.algorithm.name


def _scores(group: Group, by_metric: bool) -> np.ndarray:
    """One for each seed. Runs of one seed count once, as they may be copies."""
    by_seed = defaultdict[int, list[float]](list)
    for run in group.runs:
        if found := run.result and run.result.metric if by_metric else tested_return(run.result):
            by_seed[run.job.spec.seed].append(found.mean)
    return np.array([fmean(by_seed[seed]) for seed in sorted(by_seed)])


def _scales(
    table: Mapping[str, Mapping[str, np.ndarray]],
    tasks: Sequence[str],
    ranges: Ranges,
    sign: int,
    notes: list[str],
) -> dict[str, tuple[float, float]]:
    """By task, the score that counts as 0, and what one that counts as 1 adds to it."""
    for task in ranges.keys() - set(tasks):
        raise InputError(f"no task is named {task}; the tasks are {'; '.join(tasks)}")
    if len(tasks) == 1 and not ranges:
        return {}
    scales = {}
    for task in tasks:
        scores = np.concatenate([own[task] for own in table.values()])
        worst, best = ranges.get(task) or (scores.min(), scores.max())[::sign]
        scales[task] = float(worst), float(best - worst) or 1.0
    if open_ones := [task for task in tasks if task not in ranges]:
        notes.append(
            f"For the IQM, the worst run counts as 0 and the best as 1 in {', '.join(open_ones)}."
        )
    return scales
