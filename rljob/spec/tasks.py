"""The tasks of a job: the distinct environments among its groups of actors.

A job's return is the mean of its tasks' returns. It follows from the manifest alone, and not from
how many actors a group has, how fast they are, or whether they run.
"""

import hashlib
import json
from collections.abc import Callable
from typing import NamedTuple

from rljob._redaction.recognition import masked
from rljob.errors import InputError, suggestion
from rljob.spec.job import RLJob, Spec
from rljob.spec.sections.agents import Environment
from rljob.spec.sections.groups import MAX_ACTORS, UNGROUPED

USUAL = ""
"""The key of the task that the job would have without groups."""


class Task(NamedTuple):
    key: str
    """The same in any manifest that has this task, whatever its groups are called."""
    environment: Environment
    groups: tuple[str, ...]
    actors: int = 0
    """How many the manifest gives those groups."""


def of_group(spec: Spec, name: str) -> Spec:
    """The job as an actor of that group sees it: with the group's environment, and no groups."""
    actors = spec.actors
    if name == UNGROUPED and not actors.groups:
        return spec
    listed = {group.name: group for group in actors.groups or ()}
    if name not in listed:
        hint = suggestion(name, listed) or (f", only {', '.join(listed):.300}" if listed else "")
        raise InputError(f"the job has no group of actors named {name!r:.50}{hint}")
    changes = listed[name].environment
    return spec.changed(
        environment=changes.over(spec.simulator) if changes else spec.environment,
        actors=actors.changed(groups=None, replicas=min(actors.total, MAX_ACTORS), autoscale=None),
    )


def job_of_group(job: RLJob, name: str) -> RLJob:
    return job.changed(spec=of_group(job.spec, name))


def of_one_task(spec: Spec, name: str | None, option: str) -> Spec:
    """For work that needs a single environment. `option` is how the user names a group."""
    if name is None and len(each := trained(spec)) > 1:
        names = ", ".join(task.groups[0] for task in each)
        raise InputError(f"the job has several environments: choose one of {names} with {option}")
    return of_group(spec, next(iter(spec.actors.sizes())) if name is None else name)


def trained(spec: Spec) -> list[Task]:
    return _distinct(spec, lambda own: own.simulator)


def evaluated(spec: Spec) -> list[Task]:
    """Those that evaluations and tests play."""
    return _distinct(spec, lambda own: own.evaluation_environment)


def evaluates_as_trained(spec: Spec) -> bool:
    each = [of_group(spec, name) for name in spec.actors.sizes() if spec.environment]
    return bool(each) and all(own.evaluation_environment == own.environment for own in each)


def keys_by_group(spec: Spec) -> dict[str, str]:
    """Of the tasks that they train on, in the manifest's order."""
    keys = {group: task.key for task in trained(spec) for group in task.groups}
    return {group: keys.get(group, USUAL) for group in spec.actors.sizes()}


def environments(spec: Spec) -> list[Environment]:
    """All that the job's actors may make."""
    each = [of_group(spec, name) for name in spec.actors.sizes()] if spec.environment else []
    both = (one for own in each for one in (own.simulator, own.evaluation_environment))
    return list({one.model_dump_json(): one for one in both}.values())


def _distinct(spec: Spec, environment_of: Callable[[Spec], Environment]) -> list[Task]:
    if spec.environment is None:
        return []
    tasks: dict[str, Task] = {}
    usual = digest(environment_of(spec))
    for name, size in spec.actors.sizes().items():
        environment = environment_of(of_group(spec, name))
        key = USUAL if (own := digest(environment)) == usual else own
        task = tasks.get(key, Task(key, environment, ()))
        tasks[key] = task._replace(groups=(*task.groups, name), actors=task.actors + size)
    return list(tasks.values())


def digest(environment: Environment) -> str:
    """Another credential, or another way of stepping it, does not make another task."""
    written = environment.model_dump(mode="json", include={"id", "factory", "kwargs", "wrappers"})
    # Only where they are set, since checkpoints hold the digests of other environments.
    written |= environment.model_dump(include={"command", "address"}, exclude_none=True)
    return hashlib.sha256(json.dumps(masked(written), sort_keys=True).encode()).hexdigest()[:16]
