"""Feeding one tracker from a thread, so that its trouble is never training's."""

import contextlib
import logging
import queue
import tempfile
import threading
import time
from collections import deque
from pathlib import Path

from rljob._redaction.output import redact
from rljob.errors import InputError
from rljob.spec.outcome import Result
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob_learner.telemetry.tracking.base import Row, Tracker

log = logging.getLogger(__name__)

SEND_SECONDS = 10.0
MOST_ROWS = 10_000
_ROWS_AT_ONCE, _MOST_VIDEOS = 200, 12
_LAST_TRY_SECONDS = 5


class Sender:
    def __init__(self, name: str, tracker: Tracker, folder: Folder) -> None:
        self.name, self._tracker, self._folder = name, tracker, folder
        self.tried = threading.Event()
        """It is set once the first try to reach the tracker has ended."""
        self.refusal: InputError | None = None
        self._unsent: list[Row] = []
        self.videos: deque[tuple[int, bytes]] = deque(maxlen=_MOST_VIDEOS)
        """Those that are still to be sent, with their env steps."""
        self._lock = threading.Lock()
        self._result: queue.SimpleQueue[Result] = queue.SimpleQueue()
        self._started = self._failing = self._finished = False
        self._cause = "it did not answer in time"
        self._trying_since: float | None = None
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def add(self, row: Row) -> None:
        with self._lock:
            self._unsent.append(row)
            if len(self._unsent) > MOST_ROWS:
                del self._unsent[::2]

    def finish(self, result: Result) -> None:
        self._result.put(result)

    def wait(self, deadline: float) -> None:
        """An upload may take until the deadline, but a tracker that is in trouble gets less."""
        now, since = time.monotonic(), self._trying_since
        well = self._started and not self._failing and (since is None or now - since < SEND_SECONDS)
        left = max(0, deadline - now)
        self._thread.join(left if well else min(left, _LAST_TRY_SECONDS))
        if not self._finished:
            lack = "%s lacks the end of this run, which is whole in %s: %s"
            log.warning(lack, self.name, self._folder, self._cause)

    def _work(self) -> None:
        result = None
        while not result:
            self._try(None)
            with contextlib.suppress(queue.Empty):
                result = self._result.get(timeout=SEND_SECONDS)
        self._try(result)
        # The end is worth a second try, unless the tracker was never reached.
        if self._started and not self._finished:
            self._try(result, last=True)

    def _try(self, result: Result | None, last: bool = False) -> None:
        self._trying_since = time.monotonic()
        try:
            self._send(result, last)
        # Each client has errors of its own, with no common base.
        except Exception as error:
            cause = f"{' '.join(redact(str(error)).split()):.400}"
            if isinstance(error, InputError) and not self.tried.is_set():
                self.refusal = InputError(f"spec.tracking.{self.name}: {cause}")
            elif not self._failing and not result:
                log.warning("%s fails, and training goes on without it: %s", self.name, cause)
            self._failing, self._cause = True, cause
        else:
            if self._failing:
                log.warning("%s works again", self.name)
            self._failing = False
        self._trying_since = None
        self.tried.set()

    def _send(self, result: Result | None, last: bool) -> None:
        """The `last` try ends the tracked run even if the rows or the policy cannot follow."""
        if not self._started:
            self._tracker.start()
            self._started = True
        if result is None:
            return self._send_rows()
        with tempfile.TemporaryDirectory() as scratch:
            try:
                self._send_rows()
                policy = None if result.phase == "Suspended" else self._policy(Path(scratch))
            except Exception:
                if last:
                    self._tracker.finish(result, None)
                raise
            self._tracker.finish(result, policy)
        self._finished = True

    def _send_rows(self) -> None:
        while self._unsent:
            with self._lock:
                rows, self._unsent = self._unsent[:_ROWS_AT_ONCE], self._unsent[_ROWS_AT_ONCE:]
            try:
                self._tracker.log(rows)
            except Exception:
                with self._lock:
                    self._unsent[:0] = rows
                raise
        self._send_videos()

    def _send_videos(self) -> None:
        """Each has one try, since a tracker that takes no files must still get the rest."""
        while self.videos:
            env_steps, mp4 = self.videos.popleft()
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    (path := Path(scratch, f"{env_steps}.mp4")).write_bytes(mp4)
                    self._tracker.log_video(env_steps, path)
            except Exception as error:
                log.warning("%s lacks the video of step %d: %.400s", self.name, env_steps, error)

    def _policy(self, target: Path) -> Path | None:
        """A copy of what `rljob eval` needs, since the run may be in a bucket."""
        names = [f"{runs.POLICY}/{name}" for name in (self._folder / runs.POLICY).names()]
        for name in (runs.JOB, *names):
            if content := self._folder.read(name):
                Folder(target).write(name, content)
        return target if names else None
