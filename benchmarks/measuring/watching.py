"""Watching one run from outside: its rows of progress, its memory and the machine."""

import contextlib
import math
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from rljob.storage import runs

COMPILER = "rljob.execution.compiler"
_POLL_SECONDS = 0.2
_SAMPLE_SECONDS = 2
_GRACE_SECONDS = 3
# A process may start another compiler for its next step, soon after the last one has ended.
_COMPILER_GONE_SECONDS = 5

Row = dict[str, float]


class RunError(RuntimeError):
    """A run ended before it had given its figure."""


class Window(NamedTuple):
    """When a rate is taken, and of what."""

    warm_up: float = 5
    seconds: float = 15
    column: str = "trained_steps"
    updates: int = 1
    """The warm-up starts when this many have been made."""
    actors: int = 0
    """It also waits until this many have joined."""


class Figure(NamedTuple):
    value: float
    peak: float = math.nan
    """The largest proportional set size of all the run's processes, in MiB."""
    steady: float = math.nan
    """The same at the end of a window."""
    other_cores: float = 0
    """How much of the machine other programs used meanwhile."""


class Watched:
    def __init__(self, child: subprocess.Popen[bytes], folder: Path) -> None:
        self.folder, self._child, self._process = folder, child, psutil.Process(child.pid)
        self._launched, self._reader = time.time(), runs.ProgressReader(folder)
        self._sampled_at, self._compiler_seen_at = time.monotonic(), -math.inf
        self._load = self._first_load = (self._sampled_at, _busy_seconds())
        self._peak, self._megabytes, self._weighs = 0.0, 0.0, True

    def rows(self) -> Iterator[Row]:
        while self._goes_on(_SAMPLE_SECONDS):
            yield from self._reader.new_rows()
        raise RunError(f"the run ended early, with status {self._child.returncode}")

    def rate(self, window: Window) -> Figure:
        """Over the first window in which nothing is being compiled."""
        rows = self.rows()
        row = next(
            row
            for row in rows
            if row["updates"] >= window.updates and row.get("actors", 0) >= window.actors
        )
        while True:
            began = time.monotonic()
            start = _later(rows, row, window.warm_up)
            self._sample()
            self._first_load = self._load
            # Reading a process's memory map takes a core, and holds the process up.
            self._weighs = False
            row = _later(rows, start, window.seconds)
            self._weighs = True
            self._sample()
            if self._compiler_seen_at < began:
                break
            row = self._outlast_compilers(rows)
        steps, seconds = (row[name] - start[name] for name in (window.column, "seconds"))
        return self._figure(steps / seconds)._replace(steady=self._megabytes)

    def await_compiled(self) -> None:
        rows = self.rows()
        next(row for row in rows if row["updates"])
        self._outlast_compilers(rows)

    def time_to_result(self) -> Figure:
        """From the launch until the policy and the result are written. Infinite for a failure."""
        if self._wait():
            return self._figure(math.inf)
        return self._figure((self.folder / runs.RESULT).stat().st_mtime - self._launched)

    def time_to_exit(self) -> Figure:
        """Infinite for a failure."""
        return self._figure(math.inf if self._wait() else time.time() - self._launched)

    @property
    def has_compiled(self) -> bool:
        return math.isfinite(self._compiler_seen_at)

    @property
    def learner(self) -> psutil.Process:
        [learner] = [p for p in self._process.children() if "rljob_learner" in p.cmdline()]
        return learner

    def _outlast_compilers(self, rows: Iterator[Row]) -> Row:
        began = time.monotonic()
        return next(
            row
            for row in rows
            if self._sampled_at - max(began, self._compiler_seen_at) >= _COMPILER_GONE_SECONDS
        )

    def _figure(self, value: float) -> Figure:
        (start, before), (end, after) = self._first_load, self._load
        others = (after - before) / (end - start) if end > start else 0
        return Figure(value, self._peak, other_cores=others)

    def _wait(self) -> int:
        # A whole job may be shorter than the usual interval.
        while self._goes_on(_SAMPLE_SECONDS / 4):
            pass
        return self._child.returncode

    def _goes_on(self, sample_seconds: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(_POLL_SECONDS)
            return False
        if time.monotonic() - self._sampled_at >= sample_seconds:
            self._sample()
        return True

    def _sample(self) -> None:
        self._sampled_at, own, size = time.monotonic(), 0.0, 0
        for process in _tree(self._process):
            with contextlib.suppress(psutil.Error):
                # With the time of its children that have ended, such as a C++ compiler.
                own += sum(process.cpu_times()[:4])
                size += process.memory_full_info().pss if self._weighs else 0
                if COMPILER in process.cmdline():
                    self._compiler_seen_at = self._sampled_at
        self._load, self._megabytes = (self._sampled_at, _busy_seconds() - own), size / 2**20
        self._peak = max(self._peak, self._megabytes)


@contextlib.contextmanager
def watch_command(
    command: Sequence[str], folder: Path, environment: Mapping[str, str]
) -> Iterator[Watched]:
    """Runs it in `folder`. The command takes `--out`, and writes its progress there."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as out,
        subprocess.Popen(
            [*command, f"--out={out}"], stdout=subprocess.DEVNULL, cwd=folder, env=environment
        ) as child,
    ):
        try:
            yield Watched(child, Path(out))
        finally:
            _end(child)


def _later(rows: Iterator[Row], start: Row, seconds: float) -> Row:
    return next(row for row in rows if row["seconds"] >= start["seconds"] + seconds)


def _tree(process: psutil.Process) -> list[psutil.Process]:
    with contextlib.suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def _end(child: subprocess.Popen[bytes]) -> None:
    """With the workers that another library would leave behind."""
    if child.poll() is None:
        tree = _tree(psutil.Process(child.pid))
        child.terminate()
        for survivor in psutil.wait_procs(tree, timeout=_GRACE_SECONDS)[1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                survivor.kill()


def _busy_seconds() -> float:
    """Apart from this process's own."""
    times = psutil.cpu_times()
    busy = times.user + times.nice + times.system + getattr(times, "steal", 0.0)
    return float(busy - time.process_time())
