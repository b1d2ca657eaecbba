"""How the programs set up their process: its arguments, its output and its memory."""

import argparse
import atexit
import contextlib
import ctypes
import functools
import gc
import io
import logging
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from rljob._redaction import output
from rljob._runtime import journal
from rljob._runtime.machine import threads
from rljob.errors import InputError

_GRACE_SECONDS = 10
_YOUNG_OBJECTS = 20_000
_COLLECTION_SECONDS, _COLLECTION_SHARE = 10, 0.005
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

_collection_due = time.monotonic() + _COLLECTION_SECONDS


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--job", type=Path, required=True, help="the manifest")
    arguments.add_argument("--metrics-port", type=int, help="serve Prometheus metrics here")
    arguments.add_argument(
        "--keys", type=Path, help="use mutual TLS with this folder's ca.crt, tls.crt and tls.key"
    )
    arguments.add_argument(
        "--supervised",
        action="store_true",
        help="log only trouble, and stop when standard input closes",
    )
    return arguments


def start(supervised: bool) -> None:
    """Call it before the slow imports, a fifth of whose time would go to looking for garbage."""
    gc.disable()
    # Or each of gRPC's threads would keep freed memory that no other thread can use.
    _mallopt(_M_ARENA_MAX, threads.thread_count(unlimited=8))
    output.install()
    refuse_prompts()
    (shown := logging.StreamHandler()).setLevel(logging.WARNING if supervised else logging.NOTSET)
    logging.basicConfig(format=journal.FORMAT, handlers=[shown])
    for package in journal.TELLING:
        logging.getLogger(package).setLevel(logging.INFO)
    if supervised:
        threading.Thread(target=_follow_parent, name="lifeline", daemon=True).start()


class _NoKeyboard(io.TextIOBase):
    def readline(self, size: int | None = -1) -> str:  # type: ignore[override]
        raise InputError(
            "breakpoint() or input() waits for a keyboard, which this process does not have: "
            "use rljob run --single-process --set actors.workers=false"
        )

    read = readline


def refuse_prompts() -> None:
    """Every debugger reads its commands from `sys.stdin`, and would otherwise wait for ever."""
    sys.stdin = _NoKeyboard()


def is_unproven() -> bool:
    """The operator made this pod from an edit of a job that trained, which may be at fault."""
    return bool(os.environ.get("RLJOB_UNPROVEN"))


def settle() -> None:
    """Sets the interpreter up for a long loop. Call it after the imports."""
    # Or every batch of results or requests would set off a search through torch's own objects.
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.enable()
    keep_freed_memory()


def collect_garbage_if_due() -> None:
    """Python counts objects, not bytes, so a steady loop would keep arrays in cycles for hours."""
    global _collection_due
    if (now := time.monotonic()) >= _collection_due:
        gc.collect()
        # A simulator of millions of objects takes long to search.
        taken = time.monotonic() - now
        _collection_due = now + max(_COLLECTION_SECONDS, taken / _COLLECTION_SHARE)


def keep_freed_memory(largest_mib: int = 32, most_mib: int = 512) -> None:
    """Or each update would hand its tensors back to the system, and fault them in again."""
    _mallopt(_M_MMAP_THRESHOLD, largest_mib << 20)
    _mallopt(_M_TRIM_THRESHOLD, most_mib << 20)


@contextlib.contextmanager
def redirected(descriptor: int, to: int) -> Iterator[None]:
    """Unlike replacing `sys.stdout`, this also catches what native code prints."""
    kept = os.dup(descriptor)
    os.dup2(to, descriptor)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, descriptor)
        os.close(kept)


def _mallopt(parameter: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(parameter, value)


def _follow_parent() -> None:
    """The system closes the parent's end of the pipe however the parent dies."""
    while os.read(0, 1024):
        pass
    # The group holds any process that a simulator started.
    end_group = functools.partial(os.killpg, os.getpid(), signal.SIGKILL)
    atexit.register(end_group)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    end_group()
