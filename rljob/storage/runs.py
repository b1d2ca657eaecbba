"""A run's folder."""

import contextlib
import csv
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors
from pydantic import ValidationError

from rljob._runtime.user_code import trust
from rljob.errors import InputError, StorageError
from rljob.spec import RLJob, load_stored_job, tasks
from rljob.spec.job import Spec
from rljob.spec.outcome import Result
from rljob.storage import kept_code, named_code, snapshots
from rljob.storage.folders import Folder
from rljob.storage.migrations import policies, results
from rljob.storage.progress import PROGRESS as PROGRESS, ProgressReader as ProgressReader
from rljob.storage.snapshots import SNAPSHOTS as SNAPSHOTS

JOB = "job.yaml"
RESULT = "result.json"
POLICY = "policy"
LAST_SUCCESS = "last-success"
"""The policy with which a job had succeeded before it went on."""
CHECKPOINTS = "checkpoints"
TENSORBOARD = "tensorboard"
USAGE = "usage"
RECORDINGS = "recordings"
LOG = "log.txt"
PROVENANCE = "provenance.json"


At = int | str | None
"""One of a run's policies: a snapshot's step, `last`, or None for the saved one."""


def policy_name(run: Folder | Path, at: At) -> str:
    """The path of that policy in the run's folder."""
    return POLICY if at is None else snapshots.named(Folder(run), at)


def policy_folder(folder: Folder, at: At = None) -> Folder:
    """Of a run's folder, or that itself if it is a policy's."""
    inner = folder / policy_name(folder, at)
    return inner if at is not None or inner.stamp("policy.json") else folder


def run_around(policy: Folder) -> Folder | None:
    """The run's folder, if the policy's is named as one of a run's is."""
    names = f"{POLICY}|{LAST_SUCCESS}|{SNAPSHOTS}/[^/]+"
    found = re.fullmatch(f"(.*)/({names})/*", str(policy.local or policy), re.DOTALL)
    return Folder(found[1] or "/") if found else None


def has_succeeded(run: Folder) -> bool:
    return (result := result_of(run)) is not None and result.phase == "Succeeded"


def last_success(run: Folder) -> Folder:
    """While a job goes on, and after it has failed at that, `policy` has passed no test."""
    if has_succeeded(run):
        return run / POLICY
    if (run / LAST_SUCCESS).stamp("policy.json"):
        return run / LAST_SUCCESS
    raise InputError(f"{run} is not the folder of a run that has succeeded")


@contextlib.contextmanager
def named_by(field: str) -> Iterator[None]:
    """Another run that cannot be read is a mistake in the manifest, and no cause to try again."""
    try:
        yield
    except StorageError as error:
        raise InputError(f"{field}: {error}") from None


def result_of(folder: Folder) -> Result | None:
    """None if it is absent or damaged. A run comes to its result again from its checkpoint."""
    with contextlib.suppress(ValidationError):
        return results.upgraded(Result.model_validate_json(folder.read(RESULT) or b""), folder)
    return None


def most_updates(run: Folder) -> int:
    rows = csv.DictReader(line.decode(errors="replace") for line in run.lines(PROGRESS))
    return max(
        (int(row["updates"]) for row in rows if (row.get("updates") or "").isdecimal()), default=0
    )


def checkpoints_are_gone(folder: Folder) -> InputError:
    return InputError(
        f"{folder} has been trained, but has no checkpoint left, and to start from nothing would "
        f"overwrite it: put {CHECKPOINTS}/ back, or start a new run with checkpoint.initFrom set "
        "to a policy that you have kept"
    )


def job_of(folder: Path) -> RLJob:
    if not (folder / JOB).exists():
        hint = f"; did you mean {folder.parent}?" if (folder.parent / JOB).exists() else ""
        if folder.parent.name == SNAPSHOTS:
            hint = f"; did you mean {folder.parent.parent} with --at {folder.name}?"
        raise InputError(f"{folder} is not a run's folder: it has no {JOB}{hint}")
    return load_stored_job(folder / JOB)


def check_code(folder: Path, stored: Spec, played: Spec) -> Path | None:
    """Refuses what the run's manifest names and the user has neither agreed to nor replaced.

    Returns the folder to work in, as its pods did, if the code that the run has kept is in use.
    """
    before, after = map(named_code.of_evaluation, (stored, played))
    code = kept_code.use(Folder(folder), after)
    kept = {each.name for each in after}
    trust.check((each for each in before if each.name in kept), folder / JOB, folder)
    return code


def make_env(
    path: str | os.PathLike[str], *, actor_group: str | None = None, at: At = None, **kwargs: Any
) -> Any:
    """One environment of the run in the folder `path`, wrapped as it was in training.

    `kwargs`, such as `render_mode`, are added to the manifest's. If wrappers normalise, it gives
    the observations that the saved policy takes, and the simulator's own rewards. `actor_group`
    chooses among the environments of the job's groups of actors. `at` names a snapshot, whose
    observations it then gives.
    """
    from rljob.envs import normalizers
    from rljob.envs.make import make_one
    from rljob.envs.normalizers import wrapper_statistics

    environment = tasks.of_one_task(job_of(Path(path)).spec, actor_group, "actor_group").simulator
    named, folder = named_code.of_environment(environment), Path(path)
    code = kept_code.use(Folder(folder), named)
    trust.check(named, folder / JOB, folder)
    with contextlib.chdir(code) if code else contextlib.nullcontext():
        env = make_one(environment, **kwargs)
    is_raw, recurrent, name = True, False, policy_name(folder, at)
    # `Policy.load` is the one to say that it is missing or damaged.
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        policy = policies.upgraded(json.loads((folder / name / "policy.json").read_bytes()))[0]
        is_raw = policy["conventions"]["takesRawInputs"]
        recurrent = policy["model"]["core"]["type"] != "none"
    statistics = policy_notes(folder, at).get(wrapper_statistics.NOTE, "")
    return normalizers.for_play(env, is_raw, recurrent, statistics)


def policy_notes(folder: Path, at: At = None) -> dict[str, str]:
    """What was saved beside the weights of a run's policy, without reading those."""
    weights = folder / policy_name(folder, at) / "weights.safetensors"
    try:
        with safetensors.safe_open(weights, "numpy") as file:
            return file.metadata() or {}
    except (OSError, safetensors.SafetensorError):
        return {}
