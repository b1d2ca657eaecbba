"""The folder that a run is pulled into. Nothing outside it is written, even through a link."""

import contextlib
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from rljob.errors import InputError
from rljob.storage import kept_code, runs
from rljob.storage.outputs import writing

WANDB = "wandb"
FOLLOWED = ".followed.json"
"""Says which run `--follow` keeps there, and what it has of it."""
RECORDS = (runs.LOG, runs.PROVENANCE, runs.RECORDINGS, runs.SNAPSHOTS)
# All are replaced together, or an old result could pass for that of a newer policy.
_ENTRIES = (runs.JOB, runs.PROGRESS, runs.POLICY, runs.RESULT, *kept_code.FILES, *RECORDS)


def check(folder: Path, force: bool) -> None:
    with writing(folder):
        if os.path.lexists(folder) and not folder.is_dir():
            raise InputError(f"{folder} is not a folder: choose another with --out")
        if not force and (taken := [name for name in _ENTRIES if os.path.lexists(folder / name)]):
            raise InputError(
                f"{folder} already has {', '.join(taken)}: "
                "choose another folder with --out, or replace them with --force"
            )


def write(
    folder: Path,
    files: Mapping[str, bytes],
    force: bool,
    entries: Sequence[str] = (FOLLOWED, *_ENTRIES),
) -> None:
    """What was there stays until every new file is whole."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".pull-", dir=folder) as scratch:
            for name, content in files.items():
                Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, name).write_bytes(content)
            check(folder, force)
            for name in (*_tracked_runs(folder, Path(scratch)), *entries):
                with contextlib.suppress(FileNotFoundError):
                    (folder / name).rename(Path(scratch, f"{name}.old"))
                with contextlib.suppress(FileNotFoundError):
                    Path(scratch, name).rename(folder / name)


def _tracked_runs(folder: Path, scratch: Path) -> list[str]:
    """They join those that the folder has, which may be the only copies of other runs."""
    if names := [f"{WANDB}/{each.name}" for each in (scratch / WANDB).glob("*")]:
        if (folder / WANDB).is_symlink():
            raise InputError(f"{folder / WANDB} is a link: choose another folder with --out")
        (folder / WANDB).mkdir(exist_ok=True)
    return names
