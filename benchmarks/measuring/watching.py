"""Watching one run from outside: its rows of progress, its memory and the machine."""

import contextlib
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import psutil

from rljob.storage import runs

WARM_UP_SECONDS, WINDOW_SECONDS = 5, 15
_POLL_SECONDS = 0.2
_SAMPLE_SECONDS = 2
_GRACE_SECONDS = 3


class Figure(NamedTuple):
    value: float
    megabytes: float
    """The peak proportional set size of all its processes."""
    other_cores: float
    """How much of the machine other programs used meanwhile."""


class Watched:
    def __init__(self, process: psutil.Popen, folder: Path) -> None:
        self._process, self._folder = process, folder
        self._busy_before, self._started = _busy_seconds(), time.monotonic()
        self._launched = time.time()
        self._cpu: dict[int, float] = {}
        self._peak = self._other_cores = self._sampled_at = 0.0

    def rows(self) -> Iterator[dict[str, float]]:
        reader = runs.ProgressReader(self._folder)
        while self._goes_on():
            if (self._folder / runs.PROGRESS).exists():
                yield from reader.new_rows()
        raise RuntimeError(f"the run ended early, with status {self._process.returncode}")

    def rate(self, warm_up: float, seconds: float, actors: int = 0) -> float:
        """Trained steps per second, from `warm_up` after the first update with that many actors."""
        rows = self.rows()
        first = next(row for row in rows if row["updates"] and row.get("actors", 0) >= actors)
        start = next(row for row in rows if row["seconds"] >= first["seconds"] + warm_up)
        end = next(row for row in rows if row["seconds"] >= start["seconds"] + seconds)
        steps = end["trained_steps"] - start["trained_steps"]
        return steps / (end["seconds"] - start["seconds"])

    def seconds_to_succeed(self) -> float:
        """From the launch until the policy and the result are written. Infinite for a failure."""
        result = self._folder / runs.RESULT
        while self._goes_on():
            pass
        return math.inf if self._process.returncode else result.stat().st_mtime - self._launched

    @property
    def learner(self) -> psutil.Process:
        [learner] = [p for p in self._process.children() if "rljob_learner" in p.cmdline()]
        return learner

    def figure(self, value: float) -> Figure:
        return Figure(value, self._peak, self._other_cores)

    def _goes_on(self) -> bool:
        time.sleep(_POLL_SECONDS)
        if (now := time.monotonic()) - self._sampled_at >= _SAMPLE_SECONDS:
            self._sampled_at = now
            with contextlib.suppress(psutil.Error):
                tree = [self._process, *self._process.children(recursive=True)]
                self._cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in tree}
                others = _busy_seconds() - self._busy_before - sum(self._cpu.values())
                self._other_cores = others / (now - self._started)
                self._peak = max(self._peak, sum(p.memory_full_info().pss for p in tree) / 2**20)
        return self._process.poll() is None


@contextlib.contextmanager
def watch_command(command: Sequence[str]) -> Iterator[Watched]:
    """The command takes `--out`, and writes its progress there."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        psutil.Popen([*command, f"--out={scratch}"], stdout=subprocess.DEVNULL) as process,
    ):
        try:
            yield Watched(process, Path(scratch))
        finally:
            _end(process)


def watch(manifest: Path, overrides: Sequence[str] = ()) -> AbstractContextManager[Watched]:
    settings = [f"--set={override}" for override in overrides]
    return watch_command([sys.executable, "-m", "rljob_cli", "run", str(manifest), *settings])


def rate(
    manifest: Path, overrides: Sequence[str], warm_up: float, seconds: float, actors: int = 0
) -> Figure:
    with watch(manifest, overrides) as run:
        return run.figure(run.rate(warm_up, seconds, actors))


def _end(process: psutil.Popen) -> None:
    """With the workers that another library would leave behind."""
    if process.poll() is None:
        tree = [process, *process.children(recursive=True)]
        process.terminate()
        for survivor in psutil.wait_procs(tree, timeout=_GRACE_SECONDS)[1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                survivor.kill()


def _busy_seconds() -> float:
    """Apart from this process's own."""
    times = psutil.cpu_times()
    busy = times.user + times.nice + times.system + getattr(times, "steal", 0.0)
    return float(busy - time.process_time())
