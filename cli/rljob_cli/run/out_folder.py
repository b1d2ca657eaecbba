"""Reserving a folder for one run, and leaving it as it was if that run never starts."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from rljob.errors import InputError, StorageError
from rljob.spec.outcome import Result
from rljob.storage import runs
from rljob.storage.folders import Folder


@contextlib.contextmanager
def new(folder: Path) -> Iterator[None]:
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise FileExistsError
        (folder / runs.PROGRESS).touch(exist_ok=False)
    except FileExistsError:
        resume = ", or carry it on with --resume" if (folder / runs.CHECKPOINTS).exists() else ""
        raise InputError(f"{folder} is already there: choose another with --out{resume}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        with _locked(folder):
            yield
    finally:
        if not any(row["env_steps"] for row in runs.ProgressReader(folder).new_rows()):
            for name in (runs.POLICY, runs.CHECKPOINTS, runs.TENSORBOARD):
                shutil.rmtree(folder / name, ignore_errors=True)
            for name in (runs.JOB, runs.RESULT, runs.PROGRESS):
                (folder / name).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                for path in made:
                    path.rmdir()


@contextlib.contextmanager
def existing(folder: Path) -> Iterator[None]:
    """Takes the old result away, or the learner would only repeat it."""
    if not (folder / runs.CHECKPOINTS).is_dir():
        raise InputError(f"--resume: {folder} is no run with a checkpoint; name one with --out")
    files = Folder(folder)
    with _locked(folder):
        try:
            before = {name: files.read(name) for name in (runs.JOB, runs.RESULT)}
            (folder / runs.PROGRESS).touch()
            files.remove(runs.RESULT)
        except (OSError, StorageError) as error:
            raise InputError(f"--resume: {error}") from None
        try:
            yield
        finally:
            if not _trained(files.read(runs.RESULT)):
                files.remove(runs.RESULT)
                for name, content in before.items():
                    if content is not None:
                        files.write(name, content)


def _trained(content: bytes | None) -> bool:
    result = content and Result.model_validate_json(content)
    return bool(result and result.env_steps and result.reason != "InvalidJob")


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder} is in use by another rljob run") from None
        yield
    finally:
        os.close(descriptor)
