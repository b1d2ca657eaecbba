"""Reserving a folder for one run, and leaving it as it was if that run never starts."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from rljob.errors import InputError
from rljob.storage import runs
from rljob.storage.folders import PARTIAL, Folder
from rljob.storage.outputs import writing

# All that a learner writes before its first step.
_OF_NO_TRAINING = (
    f"{runs.CHECKPOINTS}/0000000000-*.safetensors",
    f"{runs.POLICY}/policy.json",
    f"{runs.POLICY}/weights.safetensors",
    f"{runs.TENSORBOARD}/events.out.tfevents.*.rljob",
    f"{runs.USAGE}/*.json",
    f"**/.*{PARTIAL}",
    runs.JOB,
    runs.RESULT,
    runs.PROGRESS,
    runs.PROVENANCE,
    runs.LOG,
    runs.LOG.replace(".", "-[0-9]*."),
)


@contextlib.contextmanager
def reserved(folder: Path) -> Iterator[None]:
    """For a run that begins there, or that carries on with the one that is there."""
    made = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    # Locked before it is looked at, or a run that has just begun would pass for a false start.
    with locked(folder), _existing(folder) if is_a_run(folder) else _new(folder, made):
        yield


@contextlib.contextmanager
def _new(folder: Path, made: list[Path]) -> Iterator[None]:
    with writing(folder):
        _clear_false_start(folder)
        check_free(folder)
        (folder / runs.PROGRESS).touch()
    try:
        yield
    finally:
        if _holds_nothing(folder):
            _clear(folder, made)


@contextlib.contextmanager
def _existing(folder: Path) -> Iterator[None]:
    """Takes the old result away, or the learner would only repeat it."""
    files = Folder(folder)
    if not _has_checkpoint(folder):
        raise runs.checkpoints_are_gone(files)
    with runs.named_by("--resume"):
        before = {name: files.read(name) for name in (runs.JOB, runs.RESULT)}
        files.remove(runs.RESULT)
    try:
        yield
    finally:
        result = runs.result_of(files)
        has_run = result and (result.env_steps or result.is_verdict)
        if not (result and has_run and result.reason != "InvalidJob"):
            files.remove(runs.RESULT)
            for name, content in before.items():
                if content is not None:
                    files.write(name, content)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder if it is not there, and keeps every other rljob out of it."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder} is in use by another rljob run") from None
        yield
    finally:
        os.close(descriptor)


def check_free(folder: Path) -> None:
    with writing(folder):
        if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
            has_checkpoints = (folder / runs.CHECKPOINTS).exists()
            resume = ", or carry it on with --resume" if has_checkpoints else ""
            raise InputError(f"{folder} is already there: choose another with --out{resume}")


def has_begun(folder: Path) -> bool:
    """Whether there is a run to resume. What one left that was killed before that is cleared."""
    if folder.is_dir() and not is_a_run(folder):
        with locked(folder):
            _clear_false_start(folder)
    return is_a_run(folder)


def is_a_run(folder: Path) -> bool:
    return _has_checkpoint(folder) or (folder / runs.POLICY).exists()


def _has_checkpoint(folder: Path) -> bool:
    return any(folder.glob(f"{runs.CHECKPOINTS}/*.safetensors"))


def _clear_false_start(folder: Path) -> None:
    if not any(row.get("updates") for row in runs.ProgressReader(folder).each_new_row()):
        _clear(folder, [])


def _clear(folder: Path, made: list[Path]) -> None:
    for pattern in _OF_NO_TRAINING:
        for path in folder.glob(pattern):
            path.unlink()
    inner = [
        folder / name for name in (runs.POLICY, runs.CHECKPOINTS, runs.TENSORBOARD, runs.USAGE)
    ]
    for path in inner + made:
        with contextlib.suppress(OSError):
            path.rmdir()


def _holds_nothing(folder: Path) -> bool:
    """It takes proof: a file that is missing may have been moved, and says nothing."""
    files = [
        path for path in folder.rglob("*") if path.is_file() and path.parent.name != runs.USAGE
    ]
    if not any(path.stat().st_size for path in files):
        return True
    result = runs.result_of(Folder(folder))
    return (
        result is not None
        and not (result.env_steps or result.is_verdict)
        and not any(row.get("env_steps") for row in runs.ProgressReader(folder).each_new_row())
        and all(path.name.startswith("0000000000-") for path in folder.glob("checkpoints/*"))
        and (not any(folder.glob("policy/*")) or runs.policy_notes(folder).get("envSteps") == "0")
    )
