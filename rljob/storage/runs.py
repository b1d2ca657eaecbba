"""A run's folder."""

import contextlib
import csv
import io
import os
from pathlib import Path
from typing import Any

from rljob.errors import InputError
from rljob.spec import RLJob, load_job

JOB = "job.yaml"
RESULT = "result.json"
PROGRESS = "progress.csv"
POLICY = "policy"
CHECKPOINTS = "checkpoints"
TENSORBOARD = "tensorboard"


class ProgressReader:
    """Follows a `progress.csv` that may still be growing."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / PROGRESS
        self._inode = self._offset = 0
        self._columns: list[str] = []

    def new_rows(self) -> list[dict[str, float]]:
        """The whole rows added since the last call, without empty cells or damaged rows."""
        with self._path.open("rb") as file:
            # A resumed run replaces the file, without the rows that came after its checkpoint.
            if (inode := os.fstat(file.fileno()).st_ino) != self._inode:
                self._inode, self._offset, self._columns = inode, 0, []
            file.seek(self._offset)
            data = file.read()
        whole = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole)
        lines = csv.reader(
            io.StringIO(whole.replace(b"\0\0", b"").decode(errors="replace"), newline="")
        )
        self._columns = self._columns or next(lines, [])
        rows = []
        for line in lines:
            # A power cut can leave a stretch of zeros where the last rows should be.
            with contextlib.suppress(ValueError):
                cells = zip(self._columns, line, strict=True)
                rows.append({name: float(cell) for name, cell in cells if cell})
        return rows


def job_of(folder: Path) -> RLJob:
    if not (folder / JOB).exists():
        hint = f"; did you mean {folder.parent}?" if (folder.parent / JOB).exists() else ""
        raise InputError(f"{folder} is not a run's folder: it has no {JOB}{hint}")
    return load_job(folder / JOB)


def make_env(path: str | os.PathLike[str], **kwargs: Any) -> Any:
    """One environment, wrapped as it was in the run's training.

    `kwargs`, such as `render_mode`, are added to the manifest's.
    """
    from rljob.envs.make import make_one

    return make_one(job_of(Path(path)).spec.environment, **kwargs)
