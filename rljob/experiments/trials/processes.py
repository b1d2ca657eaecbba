"""A job's learners and actors as child processes."""

import contextlib
import itertools
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rljob._kube.names import CPU_VARIABLE
from rljob._runtime.machine import threads
from rljob.errors import StorageError
from rljob.experiments.trials.backend import Log
from rljob.experiments.trials.local import Follower, Local
from rljob.spec import RLJob, dump_job
from rljob.spec.algorithms import Offline, Soft
from rljob.spec.outcome import ExitStatus, Result
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob.usage import records

_POLL_SECONDS = 0.05
_ACTOR_GRACE_SECONDS = 3
_FRUITLESS_DEATHS = 3
# A row of progress comes every second, so it takes this long to know what an actor had sent.
_REPORT_SECONDS = 1.5
# An actor that can still end itself does so first, and leaves its stack.
_OWN_END_SECONDS = 3
_IMPORT_SECONDS = 120

Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Processes(Local):
    modules: Sequence[Path] = ()
    """More folders to import from."""

    def environment(self, cores: int) -> dict[str, str]:
        env = {"OMP_NUM_THREADS": str(cores), "GRPC_VERBOSITY": "ERROR", **os.environ}
        if self.modules:
            env["PYTHONPATH"] = os.pathsep.join(
                filter(None, (*map(str, self.modules), env.get("PYTHONPATH")))
            )
        return env

    def _train(self, job: RLJob, folder: Path, follower: Follower, log: Log) -> Result:
        spec = job.spec
        # Sockets in a private folder: no port to collide on, and closed to other users.
        with _socket_folder() as scratch, contextlib.ExitStack() as stack:
            manifest = Path(scratch, "job.yaml")
            manifest.write_text(dump_job(job), encoding="utf-8")
            addresses = [f"unix:{scratch}/learner-{rank}" for rank in range(spec.learner.replicas)]
            count = max(spec.actors.total, len(addresses)) if spec.environment else 0
            # With an update for each step, or with no step to take, actors nearly always wait.
            busy = 0 if isinstance(spec.algorithm.settings, Soft | Offline) else count
            spare = min(8, max(1, (threads.machine_cores() - busy) // len(addresses)))
            # Processes that outnumber the cores share them.
            share = min(1, threads.machine_cores() / (spare * len(addresses) + count))
            start = partial(self._start, manifest, log, share)
            shared = (f"--out={folder}", f"--peers={','.join(addresses)}")
            learners: list[Process] = []
            actors: list[_Actor] = []
            for rank, address in enumerate(addresses):
                learners.append(
                    start("rljob_learner", spare, *shared, f"--rank={rank}", f"--listen={address}")
                )
                stack.callback(_end, learners[-1])
            groups = [name for name, size in spec.actors.sizes(count).items() for _ in range(size)]
            for index, (group, address) in enumerate(zip(groups, itertools.cycle(addresses))):
                place = f"--learner={address}", f"--group={group}", f"--seat={index}"
                own = partial(start, "rljob_actor", 1, *place)
                pulse = _Pulse(Path(scratch, f"pulse-{index}"), spec.actors.step_timeout_seconds)
                actors.append(_Actor(own, group, Path(scratch, f"crash-{index}"), pulse, log))
                stack.callback(actors[-1].end)
            trouble = _supervise(learners, actors, follower)
            for actor in actors:
                actor.process.terminate()
        follower.read()
        return _result(folder, None if follower.is_stopped else trouble, follower.latest)

    def _start(
        self, job: Path, log: Log, share: float, program: str, cores: int, *arguments: str
    ) -> Process:
        return subprocess.Popen(
            [sys.executable, "-m", program, f"--job={job}", "--supervised", *arguments],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=self.environment(cores) | {CPU_VARIABLE: str(round(1000 * share * cores))},
            # Ctrl-C reaches this process alone, which stops the others in order.
            start_new_session=True,
        )


class _Pulse:
    """A file that an actor touches for as long as it is not frozen."""

    def __init__(self, path: Path, timeout: float) -> None:
        self.path, self._timeout = path, timeout
        self.reset()

    def reset(self) -> None:
        self.path.unlink(missing_ok=True)
        self._touched, self._silence, self._looked_at = 0, 0.0, time.monotonic()

    def has_stopped(self) -> bool:
        now, before = time.monotonic(), self._touched
        with contextlib.suppress(FileNotFoundError):
            self._touched = self.path.stat().st_mtime_ns
        # If this process was held up for long, the actor may have been paused along with it.
        waited, self._looked_at = min(now - self._looked_at, 1), now
        self._silence = self._silence + waited if self._touched == before else 0
        margin = _OWN_END_SECONDS if self._touched else _IMPORT_SECONDS
        return self._silence > self._timeout + margin


class _Actor:
    """One of the job's actors. When its process dies, another takes the place."""

    def __init__(
        self, start: Callable[..., Process], group: str, crash_log: Path, pulse: _Pulse, log: Log
    ) -> None:
        self._start = partial(start, f"--crash-log={crash_log}", f"--pulse={pulse.path}")
        self._crash_log, self._pulse, self._log = crash_log, pulse, log
        self._who = f"actor of the group {group}" if group else "actor"
        # Another group's steps do not show that this one's simulator works.
        self._column = f"group/{group}/env_steps" if group else "env_steps"
        self.process = self._start()
        self._froze = False
        self._died_at: float | None = None
        self._env_steps = self._deaths = 0

    def tend(self, row: Mapping[str, float]) -> str | None:
        """Returns what kills it, once that has happened again and again with no step arriving."""
        if self.process.poll() is None:
            if self._pulse.has_stopped():
                self._froze = True
                self.process.kill()
            return None
        self._died_at = self._died_at or time.monotonic()
        if time.monotonic() - self._died_at < _REPORT_SECONDS:
            return None
        env_steps = int(row.get(self._column, 0))
        self._deaths = self._deaths + 1 if env_steps == self._env_steps else 0
        self._env_steps, self._died_at = env_steps, None
        stack = self._crash_log.read_text(errors="replace") if self._crash_log.exists() else ""
        hung, self._froze = self._froze or stack.startswith("Timeout"), False
        fate = "hung for actors.stepTimeoutSeconds" if hung else _fate(self.process.returncode)
        # The last of the threads is the one that steps the simulator.
        stack = stack.partition("\nExtension modules")[0].strip().rpartition("\n\n")[2]
        if self._deaths >= _FRUITLESS_DEATHS:
            often = f"{self._deaths} times with no step arriving"
            return f"an {self._who} {fate}, {often}\n{stack}".strip()
        notice = f"An {self._who} {fate}, and starts again.\n{stack}".strip()
        os.write((self._log or sys.stderr).fileno(), f"{notice}\n".encode())
        self.end()
        self._pulse.reset()
        self.process = self._start()
        return None

    def end(self) -> None:
        _end(self.process)


def _socket_folder() -> tempfile.TemporaryDirectory[str]:
    """A socket's path holds about 100 bytes, and in an address some characters have a meaning."""
    suits = re.fullmatch(r"[\w./-]{1,60}", tempfile.gettempdir(), re.ASCII)
    return tempfile.TemporaryDirectory(prefix="rljob-", dir=None if suits else "/tmp")


def _supervise(learners: list[Process], actors: list[_Actor], follower: Follower) -> str | None:
    """Waits for the learners. Returns why they had to be stopped, unless the watch asked for it."""
    trouble, asked = None, False
    while True:
        statuses = [learner.poll() for learner in learners]
        crashed = [status for status in statuses if status and status not in list(ExitStatus)]
        trouble = trouble or (f"a learner {_fate(crashed[0])}" if crashed else None)
        if None not in statuses:
            return trouble
        for actor in actors if not asked else ():
            trouble = trouble or actor.tend(follower.latest)
        if not asked and (follower.is_stopped or trouble or ExitStatus.INTERRUPTED in statuses):
            asked = True
            for learner in learners:
                learner.terminate()
        follower.refresh()
        time.sleep(_POLL_SECONDS)


def _end(process: Process) -> None:
    """Ends the process, and any that its simulator started."""
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_ACTOR_GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def _result(folder: Path, trouble: str | None, row: Mapping[str, float]) -> Result:
    words = {"phase": "Suspended", "reason": "Interrupted", "message": "training was interrupted"}
    written = runs.result_of(Folder(folder))
    returns = {"training_return": row.get("mean_return"), "mean_return": None}
    result = written or Result.model_validate(dict(row) | returns | words)
    if result.phase == "Suspended" and trouble:
        changes = {"phase": "Failed", "reason": "TrainingError", "message": trouble}
        result = result.model_copy(update=changes)
    elif written:
        return result
    # The disk may be full, which the learner has said.
    with contextlib.suppress(StorageError):
        result = result.model_copy(update={"cost": result.cost or records.cost_of(Folder(folder))})
        Folder(folder).write(runs.RESULT, f"{result.to_json(indent=2)}\n".encode())
    return result


def _fate(status: int) -> str:
    return (
        f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with {status}"
    )
