"""Writing to storage off the update thread, and trying again until it works."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from rljob.errors import StorageError

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 10


@dataclass
class _Task:
    write: Callable[[], None]
    due: float = 0
    failures: int = 0


class Writer:
    """A later write of a name takes the place of one that still waits, which bounds the memory."""

    def __init__(self) -> None:
        self._tasks: dict[str, _Task] = {}
        self._errors: dict[str, str] = {}
        self._changed = threading.Condition()
        self._working = False
        self.failures = 0

    @property
    def error(self) -> str | None:
        """Why a write that has not yet succeeded last failed."""
        with self._changed:
            return next(iter(self._errors.values()), None)

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    def is_writing(self, name: str) -> bool:
        return name in self._tasks and name not in self._errors

    def submit(self, name: str, write: Callable[[], None]) -> None:
        with self._changed:
            old = self._tasks.get(name) or _Task(write)
            self._tasks[name] = _Task(write, old.due, old.failures)
            if not self._working:
                self._working = True
                threading.Thread(target=self._work, name="writer", daemon=True).start()
            self._changed.notify_all()

    def wait(self, names: Collection[str], give_up: Callable[[], bool]) -> bool:
        """Returns whether those were all written."""
        with self._changed:
            for task in self._tasks.values():
                task.due = 0
            self._changed.notify_all()
            while (waiting := self._tasks.keys() & set(names)) and not give_up():
                self._changed.wait(0.1)
            return not waiting

    def _work(self) -> None:
        while next_up := self._take():
            name, task = next_up
            try:
                task.write()
                error = None
            except Exception as failure:
                error = str(failure) if isinstance(failure, StorageError) else repr(failure)
            with self._changed:
                self._note(name, task, error)
                self._changed.notify_all()

    def _take(self) -> tuple[str, _Task] | None:
        with self._changed:
            while self._tasks:
                name, task = min(self._tasks.items(), key=lambda item: item[1].due)
                if (left := task.due - time.monotonic()) <= 0:
                    return name, task
                self._changed.wait(left)
            self._working = False
            return None

    def _note(self, name: str, written: _Task, error: str | None) -> None:
        # Taken out and put back, so that no name can keep the others from their turn.
        latest = self._tasks.pop(name)
        if error is None:
            if self._errors.pop(name, None) and not self._errors:
                log.warning("the run's folder can be written again")
            if latest is not written:
                self._tasks[name] = _Task(latest.write)
            return
        if not self._errors:
            log.warning("%s; trying again until it works", error)
        self._errors[name] = error
        self.failures += 1
        delay = min(_FIRST_RETRY_SECONDS * 2 ** min(latest.failures, 10), _LONGEST_RETRY_SECONDS)
        self._tasks[name] = _Task(latest.write, time.monotonic() + delay, latest.failures + 1)
