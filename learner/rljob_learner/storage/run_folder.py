"""Writing a run's folder, without ever holding an update up."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from rljob._runtime import journal
from rljob._runtime.user_code import trust
from rljob.policies import policy_files
from rljob.policies.spec import PolicySpec, Weights
from rljob.spec import RLJob, dump_job
from rljob.spec.outcome import Result
from rljob.storage import named_code, runs
from rljob.storage.folders import Folder, Location
from rljob_learner.storage.checkpoint_files import CheckpointFiles, freeze
from rljob_learner.storage.metrics_logger import MetricsLogger
from rljob_learner.storage.pod_code import PodCode
from rljob_learner.storage.records import Log
from rljob_learner.storage.writer import Writer

_UPLOAD_SECONDS = 30
_DENSE_SECONDS = 2000
_LOST_FILES = "lost files"
_RESULTS = (
    *(runs.JOB, runs.POLICY, runs.PROGRESS, runs.SNAPSHOTS, _LOST_FILES),
    *(runs.RECORDINGS, runs.LOG, runs.PROVENANCE),
)


class RunFolder:
    def __init__(self, location: Location | Folder) -> None:
        self.root = Folder(location)
        self.writer = Writer()
        self.checkpoints = CheckpointFiles(self.root / runs.CHECKPOINTS)
        self._logger = MetricsLogger(self.root)
        self.checkpoint_seconds = 0.0
        """How long the last checkpoint took to write."""
        self.checkpointed_at: float | None = None
        """When the last checkpoint that is whole was taken, in Unix time."""
        self._uploaded_at = self._row_at = -math.inf
        self._log: Log | None = None
        self._kept: dict[str, Callable[[], None]] = {}

    def probe(
        self,
        rank: int,
        patient: bool,
        give_up: Callable[[], bool],
        prepare: Callable[[], None] = lambda: None,
    ) -> bool:
        """Takes the folder over, writes a file, and then lets `prepare` change the folder.

        If that fails, a `patient` learner waits and any other is refused.
        """
        name = f".probe-{rank}"

        def write() -> None:
            self.root.take_over()
            self.root.write(name, b"rljob")
            self.root.remove(name)
            prepare()

        if patient:
            self.writer.submit(name, write)
            return self.writer.wait([name], give_up)
        with runs.named_by("the run's folder is not writable"):
            write()
        return True

    def final_result(self) -> Result | None:
        """How the run ended, if a learner has finished it."""
        result = runs.result_of(self.root)
        return None if result is None or result.phase == "Suspended" else result

    def begin(self, job: RLJob) -> None:
        # Only now does it name the modules of registered connectors.
        trust.accept(named_code.of_job(job.spec))

        def write() -> None:
            self.root.remove(runs.RESULT)
            PodCode.here().keep_in(self.root, replace=True)
            self.root.write(runs.JOB, dump_job(job).encode())

        self._write_and_keep(runs.JOB, write)

    def carry_on(self, source: Folder, seconds: float, env_steps: int) -> None:
        """Its rows are now those of that run, up to that checkpoint."""
        self._logger = MetricsLogger(self.root)
        self._logger.carry_on(source, seconds, env_steps)

    def add_row(self, row: Mapping[str, float | None], last: bool = False) -> None:
        """A bucket takes the whole table at each upload, so its rows thin out as a run ages."""
        seconds = row["seconds"] or 0
        if not (self.root.local or last) and 0 < seconds - self._row_at < seconds / _DENSE_SECONDS:
            return
        self._row_at = seconds
        self._logger.add(row)
        if self.root.local or time.monotonic() - self._uploaded_at >= _UPLOAD_SECONDS:
            self._write_metrics()

    def add_video(self, env_steps: int, gif: bytes) -> None:
        self._logger.add_video(env_steps, gif)

    @contextlib.contextmanager
    def keeping_log(self, rank: int) -> Iterator[None]:
        self._log = Log(self.root, rank)
        with journal.heard(self._log.add):
            yield

    def write_log(self) -> None:
        if self._log and self._log.has_news:
            self.writer.submit(runs.LOG, self._log.write)

    def save_policy(
        self, policy_specs: Sequence[PolicySpec], weights: Weights, notes: Mapping[str, str]
    ) -> None:
        write = partial(policy_files.save, self.root / runs.POLICY, policy_specs, weights, notes)
        self._write_and_keep(runs.POLICY, write)

    def save_checkpoint(self, state: dict[str, Any], keep: int) -> None:
        encode, taken_at = freeze(state), time.time()
        place = (state["training"]["updates"], state["training"]["seconds"])

        def write() -> None:
            start = time.monotonic()
            self.checkpoints.write(encode(), *place, keep)
            self.checkpoint_seconds, self.checkpointed_at = time.monotonic() - start, taken_at

        if self._row_at > -math.inf:
            # Or a successor would find a gap between the last upload and its checkpoint.
            self._write_metrics()
        self.writer.submit(runs.CHECKPOINTS, write)

    def await_checkpoint(self, deadline: float) -> bool:
        return self.writer.wait([runs.CHECKPOINTS], lambda: time.monotonic() > deadline)

    def await_results(self, give_up: Callable[[], bool]) -> bool:
        if self._uploaded_at > -math.inf:
            self._write_metrics()
        self.replace_lost_files()
        self.write_log()
        return self.writer.wait(_RESULTS, give_up)

    def replace_lost_files(self) -> None:
        """Someone may have removed them, and the best policy is in no checkpoint.

        One that is whole is left alone, since a later learner may have written it.
        """

        def write() -> None:
            if runs.JOB in self._kept and not self.root.read(runs.JOB):
                self._kept[runs.JOB]()
            elif runs.JOB in self._kept:
                PodCode.here().keep_in(self.root, replace=False)
            if runs.POLICY in self._kept and not policy_files.is_whole(self.root / runs.POLICY):
                self._kept[runs.POLICY]()

        self.writer.submit(_LOST_FILES, write)

    def end(self, result: Result, give_up: Callable[[], bool]) -> bool:
        content = f"{result.to_json(indent=2)}\n".encode()
        self.writer.submit(runs.RESULT, partial(self.root.write, runs.RESULT, content))
        return self.writer.wait([runs.RESULT], give_up)

    def _write_and_keep(self, name: str, write: Callable[[], None]) -> None:
        self._kept[name] = write
        self.writer.submit(name, write)

    def _write_metrics(self) -> None:
        self._uploaded_at = time.monotonic()
        self.writer.submit(runs.PROGRESS, self._logger.write)
