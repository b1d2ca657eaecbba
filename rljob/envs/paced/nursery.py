"""The process that workers are forked from, so that they start at once and share its libraries.

It imports nothing of the user's, which may hold a thread, a connection or a random generator.
"""

import atexit
import contextlib
import gc
import importlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from typing import NoReturn

from rljob._redaction import output
from rljob._runtime.machine import limits
from rljob._runtime.process import refuse_prompts
from rljob.envs.paced import worker
from rljob.envs.paced.link import Link

# To import these starts no thread and opens nothing.
_SHARED = {"dm_env_rpc", "grpc", "gymnasium", "networkx", "pandas", "pettingzoo", "scipy"}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_GRACE_SECONDS = 1


class Nursery:
    """The actor's end. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def fork(self) -> Link:
        limits.allow_many_files()
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            if self._running is None or self._running[0].poll() is not None:
                self._running = _start()
            socket.send_fds(self._running[1], [b"!"], [theirs.fileno()])
        return Link(ours)

    def close(self) -> None:
        with self._lock:
            if running := self._running:
                self._running = None
                running[1].close()
                running[0].wait()


def _start() -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = socket.socketpair()
    shared = [name for name in list(sys.modules) if name.partition(".")[0] in _SHARED]
    public = [name for name in shared if name.count(".") < 2 and "._" not in name]
    paths = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(theirs.fileno()), *public],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=os.environ | _ONE_THREAD | paths,
            # It outlives a killed actor by a moment, in which it ends the workers.
            start_new_session=True,
        )
    return process, ours


def main() -> None:
    output.install()
    refuse_prompts()
    requests, workers = socket.socket(fileno=int(sys.argv[1])), set[int]()
    for name in sys.argv[2:]:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    # Or a worker's first search for garbage would copy every page.
    gc.freeze()
    while ends := socket.recv_fds(requests, 1, 1)[1]:
        workers = _still_running(workers)
        with socket.socket(fileno=ends[0]) as end:
            if not (pid := os.fork()):
                requests.close()
                os.setsid()
                end.set_inheritable(False)
                worker.serve(Link(end))
                _exit()
        workers.add(pid)
    deadline = time.monotonic() + _GRACE_SECONDS
    while (workers := _still_running(workers)) and time.monotonic() < deadline:
        time.sleep(0.01)
    for pid in workers:
        end_group(pid)


def _exit() -> NoReturn:
    """Python's own exit would copy every page, only to free it."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def end_group(pid: int) -> None:
    """Kills a worker, and whatever its simulator has started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _still_running(workers: set[int]) -> set[int]:
    ended = {pid for pid in workers if os.waitpid(pid, os.WNOHANG)[0]}
    for pid in ended:
        end_group(pid)
    return workers - ended


if __name__ == "__main__":
    main()
