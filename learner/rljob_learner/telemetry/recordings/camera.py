"""Having another process make videos, so that neither its time nor its trouble is training's."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from rljob._runtime.machine import limits
from rljob.policies import policy_files
from rljob.policies.spec import PolicySpec, Weights
from rljob.rollout.evaluation import filming
from rljob.spec import RLJob, dump_job
from rljob.storage import runs

log = logging.getLogger(__name__)

# Python with torch, a simulator's renderer and ffmpeg.
_NEEDED_BYTES = 600 * 2**20
# Even at the lowest priority, the process takes caches and a core's other thread from training.
_SHARE_OF_TIME, _USUAL_SECONDS = 0.1, 5

Policy = tuple[Weights, dict[str, str]]


class Video(NamedTuple):
    env_steps: int
    mp4: bytes
    gif: bytes
    """Smaller, and of the episode's start."""


class Camera:
    """Its thread and its process last only while there is a policy to film."""

    def __init__(
        self, job: RLJob, policy_specs: Sequence[PolicySpec], on_video: Callable[[Video], None]
    ) -> None:
        self._job, self._policy_specs, self._on_video = job, policy_specs, on_video
        self._waiting: dict[int, Policy] = {}
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self.is_working = self._is_closed = False
        self._is_urgent = threading.Event()
        self._next_at = time.monotonic() + _USUAL_SECONDS / _SHARE_OF_TIME

    def film(self, env_steps: int, policy: Policy, wanted: Collection[int]) -> None:
        """Those that still wait are forgotten, unless their steps are `wanted`."""
        with self._lock:
            if self._is_closed:
                return
            self._waiting = {step: each for step, each in self._waiting.items() if step in wanted}
            self._waiting[env_steps] = policy
            if not self.is_working:
                self.is_working = True
                threading.Thread(target=self._work, name="camera", daemon=True).start()

    def hurry(self) -> None:
        """A process cannot take back the priority that it gave up, so another takes over."""
        with self._lock:
            self._is_urgent.set()
            self._end_process()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._is_urgent.set()
            self._end_process()

    def _end_process(self) -> None:
        process, self._process = self._process, None
        if process and process.poll() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

    def _work(self) -> None:
        while True:
            self._is_urgent.wait(self._next_at - time.monotonic())
            started = time.monotonic()
            with self._lock:
                policies, self._waiting = self._waiting, {}
                if self._is_closed or not policies:
                    self.is_working = False
                    return
            try:
                with tempfile.TemporaryDirectory(prefix="rljob-videos-") as scratch:
                    self._film_in(Path(scratch), policies)
            except Exception as error:
                if not self._is_closed:
                    log.warning("no more videos are made, and traces still are: %s", error)
                self.close()
            self._next_at = started + (time.monotonic() - started) / _SHARE_OF_TIME

    def _film_in(self, folder: Path, policies: dict[int, Policy]) -> None:
        if (free := limits.free_memory()) < _NEEDED_BYTES:
            raise MemoryError(f"they need {_NEEDED_BYTES >> 20} MiB, and {free >> 20} are free")
        (folder / runs.JOB).write_text(dump_job(self._job), encoding="utf-8")
        for step, policy in policies.items():
            policy_files.save(folder / runs.SNAPSHOTS / str(step), self._policy_specs, *policy)
        complaints = folder / "complaints"
        with self._lock, complaints.open("w") as errors:
            if self._is_closed:
                return
            # The newest is first, since the run may not wait for them all.
            pace, steps = filming.URGENT if self._is_urgent.is_set() else "idle", reversed(policies)
            process = self._process = subprocess.Popen(
                [sys.executable, "-m", filming.__name__, pace, folder, *map(str, steps)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                text=True,
                start_new_session=True,
            )
        with process:
            for step in map(int, process.stdout or ()):
                made = ((folder / f"{step}.{kind}").read_bytes() for kind in Video._fields[1:])
                self._on_video(Video(step, *made))
                del policies[step]
            process.wait()
        with self._lock:
            if self._process is not process:
                self._waiting = policies | self._waiting
                return
        if process.returncode == filming.NO_PICTURE:
            log.info("the environment draws no picture, so only traces are recorded")
            self.close()
        elif process.returncode:
            last = complaints.read_text(errors="replace").strip().rpartition("\n")[2]
            raise RuntimeError(last or f"their process ended with status {process.returncode}")
