"""`rljob profile`: one actor and the learner take turns, so each is timed alone."""

import math
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from pydantic.alias_generators import to_camel

from rljob._runtime import process
from rljob.errors import InputError, TrainingError
from rljob.execution.compilation import Compilation
from rljob.spec import load_job, tasks
from rljob.spec.sections.groups import UNGROUPED
from rljob_cli.training.single_process import SingleProcess

_LEAST_START = 1000
# Enough for a replay's samples to miss the processor's caches, as a full one's do.
_MOST_CAPACITY = 50_000
_WARM_UP_UPDATES = 2


class Reading(NamedTuple):
    at: float
    env_steps: int
    updates: int
    actor: Mapping[str, float]
    learner: Mapping[str, float]
    compilations: int


class Profile(NamedTuple):
    env_steps: int
    updates: int
    actor: Mapping[str, float]
    """Seconds by activity, without those spent waiting."""
    learner: Mapping[str, float]
    paced: bool

    @property
    def actors_per_learner(self) -> float:
        return sum(self.actor.values()) / sum(self.learner.values())


class _Timed(SingleProcess):
    def act(self) -> None:
        """An actor has one thread, whatever the learner has."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        super().act()
        torch.set_num_threads(threads)

    def reading(self) -> Reading | None:
        if (run := self.learner.run) is None:
            return None
        splits = (self.actors[0].stopwatch.seconds(), self.learner.stopwatch.seconds())
        counts = (run.budget.env_steps, run.trainer.updates)
        return Reading(time.monotonic(), *counts, *splits, Compilation.attempts)


def measure(
    file: Path, overrides: Sequence[str], seconds: float, group: str = UNGROUPED
) -> Profile:
    algorithm = load_job(file, overrides).spec.algorithm
    if algorithm.is_offline:
        raise InputError(f"{algorithm.name} has no actors to weigh against its learner")
    settings, where = algorithm.settings, f"algorithm.{algorithm.name}"
    own = ["actors.replicas=1", "actors.autoscale=null", "learner.replicas=1", "evaluation=null"]
    own += ["stop={envSteps: 1e15}", "checkpoint={intervalSeconds: 1e9}"]
    for field, most in (("learning_starts", _LEAST_START), ("capacity", _MOST_CAPACITY)):
        if hasattr(settings, field):
            own.append(f"{where}.{to_camel(field)}={min(getattr(settings, field), most)}")

    # Taken as an unroll arrives, so that the time between two holds whole turns of both sides.
    readings: list[Reading] = []

    def enough() -> bool:
        if (now := local.reading()) is None:
            return False
        # The time so far may hold a wait for the compiler, and is not that of the compiled steps.
        if readings and now.compilations != readings[-1].compilations:
            readings.clear()
        is_new = not readings or now.env_steps > readings[-1].env_steps
        if is_new and now.updates >= _WARM_UP_UPDATES:
            readings.append(now)
        return len(readings) > 2 and (
            readings[-1].at - readings[1].at >= seconds
            and readings[-1].updates > readings[1].updates
        )

    job = tasks.job_of_group(load_job(file, [*overrides, *own]), group)
    job = job.changed(spec=job.spec.changed(actors=job.spec.actors.changed(replicas=1)))
    with tempfile.TemporaryDirectory() as scratch:
        local = _Timed(job, Path(scratch), with_workers=True)
        result = local.train(enough)
    if result.phase == "Failed":
        raise (InputError if result.reason == "InvalidJob" else TrainingError)(result.message)
    assert local.learner.run
    first, last = readings[1], readings[-1]
    actor, learner = (
        {name: after[name] - before[name] for name in after if name != "waiting"}
        for before, after in ((first.actor, last.actor), (first.learner, last.learner))
    )
    if local.learner.run.inference:
        learner["inferring"] = actor.pop("inferring")
    counts = (last.env_steps - first.env_steps, last.updates - first.updates)
    return Profile(*counts, actor, learner, local.learner.run.trainer.paced)


def profile(file: Path, overrides: Sequence[str], seconds: float) -> None:
    process.settle()
    spec = load_job(file, overrides).spec
    sizes, fed = spec.actors.sizes(), 0.0
    for groups in [task.groups for task in tasks.trained(spec)] or [(UNGROUPED,)]:
        if spec.actors.groups:
            print(f"In the environment of {', '.join(groups)}:")
        _describe(found := measure(file, overrides, seconds, groups[0]))
        fed += sum(sizes[name] for name in groups) / found.actors_per_learner
    if not found.paced:
        print("This learner never waits for data: more actors lower how often a step is reused.")
        return
    slowest = "learner" if fed >= spec.learner.replicas else "actors"
    given = "these groups" if spec.actors.groups else f"actors.replicas: {spec.actors.replicas}"
    print(f"With {given}, the bottleneck is the {slowest}.")


def _describe(found: Profile) -> None:
    acting, learning = sum(found.actor.values()), sum(found.learner.values())
    print(f"One actor:   {found.env_steps / acting:,.0f} actions/s ({_shares(found.actor)})")
    print(f"One learner: {found.updates / learning:,.1f} updates/s ({_shares(found.learner)})")
    if found.paced:
        useful = math.ceil(found.actors_per_learner)
        print(
            f"It takes {found.env_steps / learning:,.0f} env steps/s, the work of "
            f"{found.actors_per_learner:.2g} actors, so it can use {useful}."
        )


def _shares(split: Mapping[str, float]) -> str:
    shares = {name: seconds / sum(split.values()) for name, seconds in split.items()}
    return ", ".join(f"{name} {share:.0%}" for name, share in shares.items() if share >= 0.005)
