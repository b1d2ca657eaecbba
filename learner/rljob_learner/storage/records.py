"""What a run tells of itself: its log, and what it ran on and with."""

import contextlib
import json
import threading
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from rljob._runtime import provenance
from rljob.storage import runs
from rljob.storage.folders import Folder

_MOST_BYTES = 2**20
_GAP = b"[lines are left out here]\n"
_MOST_STARTS, _MOST_ACTORS = 100, 20


class Log:
    """It goes on from the folder's own. A long one keeps its start and its end."""

    def __init__(self, folder: Folder, rank: int) -> None:
        self._folder, self._name = folder, runs.LOG.replace(".", f"-{rank}." if rank else ".")
        self._text, self._lock = b"", threading.Lock()
        self.has_news = self._has_earlier = False

    def add(self, entry: str) -> None:
        with self._lock:
            self._text, self.has_news = _shortened(self._text + f"{entry}\n".encode()), True

    def write(self) -> None:
        earlier = b"" if self._has_earlier else self._folder.read(self._name) or b""
        with self._lock:
            text = self._text = _shortened(earlier + self._text)
            self.has_news, self._has_earlier = False, True
        self._folder.write(self._name, text)


def _shortened(text: bytes) -> bytes:
    if len(text) <= _MOST_BYTES:
        return text
    start = text.partition(_GAP)[0][: _MOST_BYTES // 4].rpartition(b"\n")[0]
    end = text[-_MOST_BYTES // 2 :]
    return b"".join((start, b"\n", _GAP, end.partition(b"\n")[2]))


class Provenance:
    """One entry for each start that differs from the one before it."""

    def __init__(self, folder: Folder, env_steps: int, device: str) -> None:
        self._folder, self._device = folder, device
        self._start = {"time": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", "envSteps": env_steps}
        self._actors: list[str] = []
        self._learner: dict[str, Any] = {}
        self._earlier: list[Any] = []

    def add_actors(self, descriptions: Iterable[str]) -> bool:
        """Takes JSON. Returns whether any is new."""
        before = self._actors
        self._actors = list(dict.fromkeys([*before, *filter(None, descriptions)]))[:_MOST_ACTORS]
        return len(self._actors) > len(before)

    def write(self) -> None:
        if not self._learner:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                self._earlier = [*json.loads(self._folder.read(runs.PROVENANCE) or "")["starts"]]
            own = {"commit": provenance.commit(), "device": self._device}
            self._learner = own | provenance.of_this_process()
        actors = []
        for text in self._actors:
            with contextlib.suppress(ValueError, AttributeError, RecursionError):
                each = json.loads(text).items()
                actors.append({key: v for key, v in each if v != self._learner.get(key)})
        starts, now = self._earlier[-_MOST_STARTS:], {"learner": self._learner, "actors": actors}
        if not (starts and isinstance(starts[-1], dict) and starts[-1] | now == starts[-1]):
            starts.append(self._start | now)
        self._folder.write(runs.PROVENANCE, json.dumps({"starts": starts}, indent=2).encode())
