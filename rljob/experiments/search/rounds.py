"""What a job needs to be one round of a lineage, and what a population cannot search.

A round carries on from a checkpoint, and its settings are steps of a schedule. They so take the
place of whatever the checkpoint or the algorithm would make of them, and the winner's manifest can
train the whole lineage again.
"""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from rljob.errors import InputError, about
from rljob.experiments.search.ranges import Range
from rljob.experiments.variants import Point
from rljob.spec import RLJob
from rljob.spec.job import Spec
from rljob.spec.sections.population import Population

# The record of them all must fit a ConfigMap.
_MOST_RUNS = 4096

_SCHEDULED = re.compile(r"schedules\[([0-9]+)\]\.points\[0\]\[1\]")
_BY_SCHEDULE = "give it a schedule of one point, and search schedules[0].points[0][1]"


def check(base: RLJob, ranges: Mapping[str, Range], population: Population, trials: int) -> None:
    spec, settings = base.spec, base.spec.algorithm.settings
    if trials < 2:
        raise InputError("a population needs at least 2 trials")
    if trials * population.rounds > _MOST_RUNS:
        raise InputError(f"a population's trials times its rounds must not be above {_MOST_RUNS:,}")
    if spec.stop.env_steps is None or spec.stop.updates or spec.stop.seconds:
        raise InputError("a population's rounds divide stop.envSteps, so that is its only budget")
    if spec.constraints:
        raise InputError(
            "a population would breed the trials that break constraints: search instead"
        )
    if spec.checkpoint.resume_from:
        raise InputError(
            "a population begins at step 0, so use checkpoint.initFrom, not resumeFrom"
        )
    collected = (settings.unroll_length or 1) * (spec.actors.envs_per_actor or 1)
    least = max(settings.batch_size, collected * spec.actors.total)
    first, second, *_ = round_ends(spec, population)
    if second - first < least:
        raise InputError(
            f"a round would have {max(0, second - first):,} env steps, and an update takes "
            f"{least:,}: ask for fewer rounds, or raise stop.envSteps"
        )
    for path, own in ranges.items():
        with about(f"a population cannot search {path}"):
            _check_values(spec, target_of(spec, path), own)
    if len({target_of(spec, path) for path in ranges}) < len(ranges):
        raise InputError("a population cannot search one setting by two paths")


def overrides(base: RLJob, population: Population, points: Sequence[Point]) -> Point:
    """For the round with the last of `points`, which are those of its lineage."""
    ends = round_ends(base.spec, population)
    if len(points) > len(ends):
        raise InputError(f"a population of {len(ends)} rounds has no round {len(points)}")
    if any(each.keys() != points[0].keys() for each in points):
        raise InputError("each round of a population has a value for the same settings")
    return scheduled(base, population, points) | {
        "stop.envSteps": str(ends[len(points) - 1]),
        "stop.totalEnvSteps": str(base.spec.stop.total_env_steps or ends[-1]),
    }


def scheduled(base: RLJob, population: Population, points: Sequence[Point]) -> dict[str, str]:
    """The manifest's schedules, with one for each setting that has those values in turn."""
    schedules = {each.target: each.to_dict() for each in base.spec.schedules or ()}
    for path, steps in changes(base.spec, population, points).items():
        target = target_of(base.spec, path)
        schedules[target] = {"target": target, "shape": "step", "points": steps}
    return {"schedules": json.dumps(list(schedules.values()))}


def changes(
    spec: Spec, population: Population, points: Sequence[Point]
) -> dict[str, list[tuple[int, float]]]:
    """By path, the env steps at which a setting took each of its values, with that value."""
    starts = [0, *round_ends(spec, population)]

    def of(path: str) -> list[tuple[int, float]]:
        each = zip(starts, (json.loads(point[path]) for point in points), strict=False)
        return [next(alike) for _, alike in groupby(each, lambda pair: pair[1])]

    return {path: of(path) for path in points[0]}


def round_ends(spec: Spec, population: Population) -> list[int]:
    """In env steps. The first round also has those that come before the first update."""
    idle, rounds = getattr(spec.algorithm.settings, "learning_starts", 0), population.rounds
    trained = (spec.stop.env_steps or 0) - idle
    return [idle + trained * (index + 1) // rounds for index in range(rounds)]


def target_of(spec: Spec, path: str) -> str:
    """What a schedule calls the setting. Refuses one that cannot change during a run."""
    schedules, algorithm = spec.schedules or [], spec.algorithm
    if (match := _SCHEDULED.fullmatch(path)) and int(match[1]) < len(schedules):
        if len((schedule := schedules[int(match[1])]).points) > 1:
            raise InputError("the population writes that schedule, so give it only one point")
        return schedule.target
    section, _, name = path.rpartition(".")
    if section == f"algorithm.{algorithm.name}" and name in algorithm.settings.schedulable:
        return f"algorithm.{name}"
    if algorithm.custom:
        hint = f"if your code takes up a new value of it, {_BY_SCHEDULE}"
    elif path.startswith("environment."):
        hint = f"if it is an attribute of the environment, {_BY_SCHEDULE}"
    else:
        hint = f"of {algorithm.name}'s settings, {', '.join(algorithm.settings.schedulable)} can"
    raise InputError(f"it cannot change during a run; {hint}")


def own_value(spec: Spec, path: str) -> float | None:
    """The manifest's."""
    target = target_of(spec, path)
    for schedule in spec.schedules or ():
        if schedule.target == target:
            value = schedule.points[0][1]
            return int(value) if value.is_integer() else value
    return spec.algorithm.settings.scheduled_value(target.partition(".")[2])


def _check_values(spec: Spec, target: str, own: Range) -> None:
    values: list[Any] = [json.loads(v) if own.kind == "choice" else v for v in own.values]
    if any(type(value) not in (int, float) for value in values):
        raise InputError("only a number can change during a run")
    part, _, name = target.partition(".")
    for value in values if part == "algorithm" else ():
        spec.algorithm.settings.check_scheduled(name, value)
