"""Running a preset against its target, and telling how it went."""

import tempfile
import time
from pathlib import Path
from typing import Literal, NamedTuple

from rljob._kube import names
from rljob.experiments.display import last_line
from rljob.experiments.testing.presets import Trial
from rljob.experiments.trials.backend import Backend, Rows, Watch
from rljob.spec import RLJob
from rljob.spec.outcome import Result

Verdict = Literal["passed", "return too low", "crashed", "never started", "timed out"]

_NAME_LENGTH = 26


class Outcome(NamedTuple):
    trial: Trial
    verdict: Verdict
    result: Result
    seconds: float
    log: str

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def line(self) -> str:
        return f"{self.verdict}: {last_line(self.result.message)}"


def outcome_of(trial: Trial, backend: Backend, timeout: float, watch: Watch) -> Outcome:
    """Nothing of the run is left afterwards."""
    job, start, env_steps, out_of_time = _expiring(trial.job, timeout), time.monotonic(), 0, False

    def timed(rows: Rows) -> bool:
        nonlocal env_steps, out_of_time
        env_steps = int(rows[-1]["env_steps"]) if rows else env_steps
        out_of_time = time.monotonic() - start > timeout
        return watch(rows) and not out_of_time

    with (
        tempfile.TemporaryDirectory(prefix="rljob-test-") as scratch,
        tempfile.TemporaryFile() as log,
    ):
        try:
            result = backend.train(job, Path(scratch), timed, log)
        finally:
            backend.discard(job.metadata.name)
        log.seek(0)
        text = log.read().decode(errors="replace")
    result.env_steps = result.env_steps or env_steps
    if late := out_of_time and result.phase == "Suspended":
        result.message = f"stopped after {timeout:g} s; {result.message}"
    return Outcome(trial, _verdict(result, late), result, time.monotonic() - start, text)


def _expiring(job: RLJob, timeout: float) -> RLJob:
    """If this process is killed, a job on a cluster still ends and goes, with its claim."""
    name = names.unique(f"test-{job.metadata.name[:_NAME_LENGTH].rstrip('-')}")
    limits = {"active_deadline_seconds": int(timeout) + 600, "ttl_seconds_after_finished": 600}
    return job.changed(metadata=job.metadata.changed(name=name), spec=job.spec.changed(**limits))


def _verdict(result: Result, late: bool) -> Verdict:
    if result.reason == "TargetReached":
        return "passed"
    if result.reason in ("TargetNotReached", "ConstraintsBroken"):
        return "return too low"
    if not result.env_steps:
        return "never started"
    return "timed out" if late else "crashed"
