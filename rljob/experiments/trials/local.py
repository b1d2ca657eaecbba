"""Training on this machine, straight into the run's folder."""

import errno
import time
from abc import abstractmethod
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from rljob._runtime.user_code import requirements
from rljob._runtime.user_code.imports import explain
from rljob.errors import InputError, StorageError, about, warn
from rljob.experiments.trials import out_folder
from rljob.experiments.trials.backend import Backend, Log, Watch
from rljob.experiments.trials.references import located
from rljob.spec import RLJob
from rljob.spec.outcome import Result
from rljob.storage import runs
from rljob.storage.folders import Folder

LEAST_FREE_BYTES = 2**20
_READ_SECONDS = 0.1
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A resume replaces the file, and all of its rows then count as new.
_MOST_ROWS = 10_000


class Follower:
    """Shows a watch the rows of progress that are written from now on."""

    def __init__(self, folder: Path, watch: Watch, log: Log) -> None:
        self._folder, self._watch, self._read_at = folder, watch, 0.0
        self._reader = runs.ProgressReader(folder)
        self._reader.new_rows(last=0)
        # The learner tells of a full disk too, but a log is on that disk.
        self._minds_the_disk = log is not None
        self.latest: Mapping[str, float] = {}
        self.is_stopped = False

    def refresh(self) -> bool:
        """Returns whether the watch has asked for a stop, now or earlier."""
        rows = self.read() if time.monotonic() - self._read_at >= _READ_SECONDS else []
        self.is_stopped |= not self._watch(rows)
        return self.is_stopped

    def read(self) -> list[dict[str, float]]:
        rows, self._read_at = self._reader.new_rows(_MOST_ROWS), time.monotonic()
        self.latest = rows[-1] if rows else self.latest
        if self._minds_the_disk and Folder(self._folder).free_bytes() < LEAST_FREE_BYTES:
            self._minds_the_disk = False
            warn(f"the disk is full, and {self._folder} cannot end until there is room")
        return rows


class Local(Backend):
    with_workers = False
    """Even in this process, slow simulators may get processes of their own."""

    def check(self, job: RLJob, folder: Path) -> None:
        super().check(job, folder)
        with about("spec.code.requirements"):
            wanted = job.spec.code and job.spec.code.requirements
            if lacking := requirements.complaint(wanted or ()):
                raise InputError(lacking)

    def train(self, job: RLJob, folder: Path, watch: Watch, log: Log = None) -> Result:
        job = located(job, folder)
        try:
            with out_folder.reserved(folder):
                return self._train(job, folder, Follower(folder, watch, log), log)
        # In this process, a lack of memory is raised, where it would end a process of its own.
        except Exception as error:
            is_the_disk = isinstance(error, StorageError) or getattr(error, "errno", 0) in _NO_ROOM
            if log is None or is_the_disk:
                raise
            return Result.of_error(explain(error), invalid_job=False)

    @abstractmethod
    def _train(self, job: RLJob, folder: Path, follower: Follower, log: Log) -> Result:
        """Refreshes the follower many times a second, and stops cleanly when that says so."""


def in_this_process(with_workers: bool = False) -> Backend:
    """It is a plug-in, because it is made of the learner and the actor, which import rljob."""
    for plug_in in metadata.entry_points(group="rljob.backends", name="in-process"):
        backend: Local = plug_in.load()()
        backend.with_workers = with_workers
        return backend
    raise InputError("training in this process needs rljob's entry points: install rljob again")
