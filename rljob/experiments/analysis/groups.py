"""Runs that differ only in their seeds, as groups."""

import csv
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rljob.errors import InputError
from rljob.spec import RLJob
from rljob.spec.comparison import group_name, local_code_of, settings_of
from rljob.spec.outcome import Result
from rljob.storage import runs
from rljob.storage.folders import Folder

# Enough to get past those that a power cut has damaged.
_LAST_ROWS = 1000


class StoredRun(NamedTuple):
    folder: Path
    job: RLJob
    last: dict[str, float]
    """The last row of its progress."""
    result: Result | None
    estimate: Mapping[str, Any] | None = None
    """From a log. The result then has its return."""
    log: str | None = None
    """That which the estimate is from."""


class Group(NamedTuple):
    name: str
    settings: dict[str, Any]
    runs: list[StoredRun]

    def differences(self, groups: Sequence["Group"]) -> dict[str, Any]:
        """Its own values of the settings that those groups do not all share."""
        return {
            path: value
            for path, value in self.settings.items()
            if any(other.settings.get(path) != value for other in groups)
        }


def groups_of(given: Sequence[Any]) -> list[Group]:
    """Each is a `Run`, a run's folder, a folder of runs, or a list of those."""
    flat = [run for each in given for run in (each if isinstance(each, list | tuple) else [each])]
    if not flat or not all(isinstance(run, str | os.PathLike) for run in flat):
        raise InputError("name one or more runs, each as a Run or a folder")
    folders = [Path(run).expanduser() for run in flat]
    groups: dict[str, Group] = {}
    for folder in dict.fromkeys(run.resolve() for each in folders for run in _runs_in(each)):
        job = runs.job_of(folder)
        settings = settings_of(job.spec)
        if code := local_code_of(job):
            settings["local code"] = code
        group = groups.setdefault(json.dumps(settings), Group(group_name(job), settings, []))
        group.runs.append(StoredRun(folder, job, _last_row(folder), runs.result_of(Folder(folder))))
    return list(groups.values())


def spelled_settings(settings: Mapping[str, Any]) -> list[str]:
    """As `--set` takes them."""
    return [
        f"{path}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for path, value in settings.items()
    ]


def _runs_in(folder: Path) -> list[Path]:
    """A folder of runs stands for them all."""
    inner = sorted(path.parent for path in folder.glob(f"*/{runs.JOB}"))
    return [folder] if (folder / runs.JOB).exists() or not inner else inner


def _last_row(folder: Path) -> dict[str, float]:
    try:
        rows = runs.ProgressReader(folder).new_rows(_LAST_ROWS)
    except (OSError, csv.Error) as error:
        raise InputError(f"{folder / runs.PROGRESS} cannot be read: {error}") from None
    if not rows or not all({"seconds", "env_steps"} <= row.keys() for row in rows):
        raise InputError(f"{folder / runs.PROGRESS} has no rows of progress")
    return rows[-1]
