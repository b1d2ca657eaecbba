"""`rljob check`: what random actions show of a manifest's environments."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rljob._runtime.user_code.imports import explain
from rljob._runtime.watchdog import Watchdog
from rljob.envs.agents import difference
from rljob.errors import InputError, TrainingError, warn
from rljob.rollout.episodes import Episodes
from rljob.rollout.starting.random_play import MOST_COMPARED_STEPS, RandomPlay, Trials
from rljob.spec import load_job, tasks
from rljob.spec.sections.agents import Environment

_MOST_STEPS = 100_000
_EPISODES_TO_JUDGE = 5


def check(file: Path, overrides: Sequence[str], seconds: float) -> None:
    spec = load_job(file, overrides, warn).spec
    if not (environments := tasks.environments(spec)):
        raise InputError(f"{file} has no environment to check")
    watchdog = Watchdog(
        3 * seconds + spec.actors.step_timeout_seconds, sys.__stderr__ or sys.stderr
    )
    first: RandomPlay | None = None
    try:
        for environment in environments:
            print(environment.name, flush=True)
            found = _checked(environment, spec.seed, seconds, watchdog)
            first = first or found
            trained, own = ({a: g[1:] for a, g in p.groups.items()} for p in (first, found))
            if how := difference(trained, own, spec.points):
                raise InputError(f"{environment.name} has other spaces than the first: {how}")
    finally:
        watchdog.disarm()


def _checked(environment: Environment, seed: int, seconds: float, watchdog: Watchdog) -> RandomPlay:
    def played(seed: int, seconds: float, steps: int) -> RandomPlay:
        watchdog.heartbeat()
        try:
            return trials.play(seed, seconds, steps)
        except (InputError, TrainingError):
            raise
        except Exception as error:
            raise TrainingError(f"{environment.name} failed:\n{explain(error).rstrip()}") from None

    with contextlib.closing(Trials(environment)) as trials:
        found = played(seed, seconds, _MOST_STEPS)
        again, other = (played(each, seconds, MOST_COMPARED_STEPS) for each in (seed, seed + 1))
    rows = [*_spaces(found), *_endings(found), *_speed(found)]
    doubts = [*_doubts(found, environment), *_doubts_of_seeding(found, again, other)]
    if _parting(found, again) is None and _parting(found, other) is not None:
        rows.append(("Seeding", "the same seed repeats, and another seed differs"))
    for name, text in rows:
        print(f"  {name + ':':<13}{text}", flush=True)
    for doubt in doubts:
        warn(doubt)
    return found


def _spaces(found: RandomPlay) -> Iterator[tuple[str, str]]:
    kinds: dict[tuple[str, str], list[str]] = {}
    for agent, (_, seen, action) in found.groups.items():
        kinds.setdefault((" ".join(str(seen).split()), str(action)), []).append(agent)
    for (observation, actions), agents in kinds.items():
        if len(found.groups) > 1:
            yield "Agents", ", ".join(agents)
        yield "Observation", f"{observation:.300}"
        yield "Action", f"{actions:.300}"


def _episodes(found: RandomPlay) -> Episodes:
    return Episodes.join(list(found.episodes.values()))


def _endings(found: RandomPlay) -> Iterator[tuple[str, str]]:
    returns, lengths, _ = _episodes(found).columns
    if count := len(returns):
        ends = f"{found.terminations:,} terminated and {count - found.terminations:,} truncated"
        yield "Episodes", f"{ends}, after {lengths.min():,.0f} to {lengths.max():,.0f} steps"
        yield "Return", f"{returns.mean():.4g} on average, with random actions"


def _speed(found: RandomPlay) -> Iterator[tuple[str, str]]:
    steps, resets = np.array(found.step_seconds), np.array(found.reset_seconds)
    rate = len(steps) / (steps.sum() + resets[1:].sum())
    yield "Speed", f"{rate:,.{0 if rate >= 100 else 2}f} steps/s for one environment"
    usual = f"a step takes {_time(np.median(steps))} and a reset {_time(np.median(resets))}"
    slowest = f"the slowest took {_time(max(steps.max(), resets.max()))}"
    yield "Times", f"{usual}; {slowest}, and starting {_time(found.making_seconds)}"


def _time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def _doubts(found: RandomPlay, environment: Environment) -> Iterator[str]:
    returns, lengths, infos = _episodes(found).columns
    steps = len(found.step_seconds)
    if not len(returns):
        yield f"no episode ended in {steps:,} steps: it may need a time limit, or more --seconds"
    elif (
        found.terminations == len(returns) >= _EPISODES_TO_JUDGE
        and 1 < lengths.min() == lengths.max()
    ):
        yield (
            f"every episode terminated after {lengths[0]:,.0f} steps: "
            "if that is only a time limit, report it as truncated"
        )
    if found.rewards <= {0}:
        yield f"every reward of {steps:,} random steps was 0, so learning may never begin"
    yield from found.outside.values()
    for key, column in zip(environment.info_metrics, infos.T, strict=True):
        if len(column) and np.isnan(column).all():
            yield f"infoMetrics: no episode had {key}"


def _doubts_of_seeding(found: RandomPlay, again: RandomPlay, other: RandomPlay) -> Iterator[str]:
    if (step := _parting(found, again)) is not None:
        where = f"at step {step}" if step else "at its reset"
        yield f"the same seed and actions gave another result {where}, so runs will not repeat"
    elif _parting(found, other) is None:
        yield "another seed gave the same steps: either nothing is random, or the seed is ignored"


def _parting(one: RandomPlay, other: RandomPlay) -> int | None:
    """The first step at which they differ."""
    pairs = enumerate(zip(one.history, other.history, strict=False))
    return next((step for step, (ours, theirs) in pairs if ours != theirs), None)
