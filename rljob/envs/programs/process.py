"""A simulator's process, and the pipes to it."""

import contextlib
import io
import os
import select
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence

import psutil

from rljob._runtime.machine import limits
from rljob.errors import InputError, SimulatorError

MOST_LINE_BYTES = 2**26

_KEPT_LINES, _KEPT_LINE_BYTES = 20, 1000
_EXIT_SECONDS = 5


class Process:
    """What it writes to its standard error passes on to ours, and the end of that is kept."""

    def __init__(self, name: str, command: Sequence[str]) -> None:
        self._name = name
        # Ctrl-C must leave it running for the last checkpoint and test. An actor leads a session,
        # which no terminal signals, and whose group is killed with it.
        group = None if os.getsid(0) == os.getpid() else 0
        pipe = subprocess.PIPE
        limits.allow_many_files()
        try:
            self._child = child = subprocess.Popen(
                command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, process_group=group
            )
        except (FileNotFoundError, PermissionError, NotADirectoryError, ValueError) as error:
            raise InputError(f"environment.command: {_hindrance(command[0], error)}") from None
        assert child.stdin is not None
        assert isinstance(child.stdout, io.FileIO)
        self._input, self._output = child.stdin, io.BufferedReader(child.stdout, 2**16)
        self._errors: deque[str] = deque(maxlen=_KEPT_LINES)
        self._relay = threading.Thread(target=self._pass_errors_on, daemon=True)
        self._relay.start()

    def write(self, data: bytes) -> None:
        try:
            while (written := self._input.write(data)) < len(data):
                data = data[written:]
        except (BrokenPipeError, ValueError):
            raise self._ended() from None

    def answers_within(self, seconds: float) -> bool:
        """Call it only when all that it has written before has been read."""
        poll = select.poll()
        poll.register(self._output, select.POLLIN)
        return bool(poll.poll(seconds * 1000))

    def line(self) -> bytes:
        """It lacks its line break only if it is too long."""
        line = self._output.readline(MOST_LINE_BYTES)
        if line[-1:] != b"\n" and len(line) < MOST_LINE_BYTES:
            raise self._ended()
        return line

    def read(self, size: int) -> bytes:
        if len(data := self._output.read(size)) < size:
            raise self._ended()
        return data

    def last_errors(self) -> str:
        """The end of a message. It is complete once the process has been closed."""
        return "".join(["\nIts error output ended with:\n", *self._errors]) if self._errors else ""

    def ask_to_end(self) -> None:
        self._input.close()

    def fileno(self) -> int:
        return self._output.fileno()

    def close(self, at_once: bool = False) -> None:
        """Kills it, and what it has started, unless they end soon after their input does."""
        family = []
        if self._child.returncode is None:
            with contextlib.suppress(psutil.Error):
                family = psutil.Process(self._child.pid).children(recursive=True)
        self.ask_to_end()
        self._output.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(0 if at_once else _EXIT_SECONDS)
        self._child.kill()
        for each in family:
            with contextlib.suppress(psutil.Error):
                each.kill()
        self._child.wait()
        self._relay.join(1)

    def _ended(self) -> SimulatorError:
        self.close()
        status = self._child.returncode
        how = f"exited with status {status}"
        if status < 0:
            how = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        return SimulatorError(
            f"{self._name} {how} before it had replied{self.last_errors()}".strip()
        )

    def _pass_errors_on(self) -> None:
        assert isinstance(self._child.stderr, io.FileIO)
        with io.BufferedReader(self._child.stderr) as errors:
            while part := errors.readline(_KEPT_LINE_BYTES):
                self._errors.append(text := part.decode(errors="replace"))
                with contextlib.suppress(OSError, ValueError):
                    sys.stderr.write(text)


def _hindrance(program: str, error: Exception) -> str:
    if isinstance(error, PermissionError):
        return f"{program} is not executable: run chmod +x on it"
    if not isinstance(error, FileNotFoundError):
        return f"cannot start {program}: {error}"
    if os.path.isfile(program):  # noqa: PTH113 (a Path drops the ./)
        if os.sep not in program:
            return f"{program} is not on the PATH: write ./{program}"
        return f"{program} needs an interpreter or a loader that this machine lacks"
    apart = "; give each argument as an entry of its own" if " " in program else ""
    return f"there is no program {program}{apart}"
