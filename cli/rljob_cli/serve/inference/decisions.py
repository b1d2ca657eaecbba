"""Logging each decision as a line of JSON, which is a step of a dataset once it has a reward."""

import logging
import secrets
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rljob.errors import InputError, StorageError
from rljob.policies.playing.signature import REWARD
from rljob.storage.folders import Folder
from rljob_cli.serve.inference.sequences import Step
from rljob_cli.serve.metrics import Metrics

log = logging.getLogger(__name__)

_DISK_SECONDS, _BUCKET_SECONDS = 0.2, 10
_FILE_BYTES, _WAITING_BYTES, _REQUEST_BYTES = 2**27, 2**26, 1024
_MOST_SEQUENCES = 100_000


class Answered(NamedTuple):
    id: str
    step: Step | None
    time: float
    policy_steps: int
    explore: bool
    tensors: Mapping[str, np.ndarray]
    """The inputs, the actions and any propensities."""

    @property
    def rows(self) -> int:
        return len(next(iter(self.tensors.values())))

    @property
    def nbytes(self) -> int:
        return _REQUEST_BYTES + sum(each.nbytes for each in self.tensors.values())


class DecisionLog:
    """A thread of its own writes. If storage cannot keep up, decisions are counted as dropped."""

    def __init__(self, folder: Folder, metrics: Metrics) -> None:
        self._folder, self._metrics = folder, metrics
        self._waiting: deque[Answered] = deque()
        self._added = self._taken = self._file_bytes = 0
        """In bytes."""
        self._unwritten, self._name, self._is_failing = b"", _new_name(), False
        self._episodes: OrderedDict[int | str, str] = OrderedDict()
        """Those that are open, by their sequence's id."""
        self._closed = threading.Event()
        try:
            folder.write(probe := f".{self._name}", b"")
            folder.remove(probe)
        except StorageError as error:
            raise InputError(f"--log: {error}") from None
        self._thread = threading.Thread(target=self._work, name="decisions", daemon=True)
        self._thread.start()

    def add(self, answered: Answered) -> None:
        if self._added - self._taken > _WAITING_BYTES:
            self._metrics.decisions.labels("dropped").inc(answered.rows)
            return
        self._added += answered.nbytes
        self._waiting.append(answered)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_BUCKET_SECONDS)

    def _work(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closed.wait(_DISK_SECONDS if self._folder.local else _BUCKET_SECONDS)
            if self._write():
                taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
                self._unwritten = b"".join(line for each in taken for line in self._lines(each))
                self._taken += sum(each.nbytes for each in taken)
                self._write()
        # Nothing will try again, so a failure that has passed gets one more chance.
        self._write()

    def _write(self) -> bool:
        """Returns whether nothing is left unwritten."""
        if not self._unwritten:
            return True
        try:
            self._append() if self._folder.local else self._folder.write(
                _new_name(), self._unwritten
            )
        except StorageError as error:
            if not self._is_failing:
                log.warning("decisions are not being logged: %s", error)
            self._is_failing = True
            return False
        self._metrics.decisions.labels("logged").inc(self._unwritten.count(b"\n"))
        self._unwritten, self._is_failing = b"", False
        return True

    def _append(self) -> None:
        if self._file_bytes > _FILE_BYTES:
            self._name = _new_name()
        with (
            self._folder.appending(self._name) as file,
            open(file.fileno(), "ab", 0, closefd=False) as raw,
        ):
            before = file.tell()
            if (written := raw.write(self._unwritten)) < len(self._unwritten):
                raw.truncate(before)
                raise OSError("the disk is full")
            self._file_bytes = before + written

    def _lines(self, answered: Answered) -> Iterator[bytes]:
        import orjson

        shared: dict[str, Any] = {"id": answered.id, "time": answered.time}
        shared |= {"policy_steps": answered.policy_steps, "explore": answered.explore}
        episode = answered.step and self._episode(answered.step)
        columns = {
            # The column `reward` is for what the action will earn.
            "previous_reward" if name == REWARD else name: (
                array.tolist() if array.dtype.kind in "OU" else np.ascontiguousarray(array)
            )
            for name, array in answered.tensors.items()
        }
        options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
        for row in range(answered.rows):
            line = shared | {"row": row} | {name: each[row] for name, each in columns.items()}
            if answered.step:
                line |= {"episode": f"{episode}/{row}", "step": answered.time}
                line["terminated"] = answered.step.ends
            yield orjson.dumps(line, option=options)

    def _episode(self, step: Step) -> str:
        """A client may use an id again, with this server or with another that shares the log."""
        known = self._episodes.pop(step.id, None)
        episode = known if known and not step.starts else f"{step.id}/{secrets.token_hex(6)}"
        if not step.ends:
            self._episodes[step.id] = episode
        if len(self._episodes) > _MOST_SEQUENCES:
            self._episodes.popitem(last=False)
        return episode


def _new_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}.jsonl"
