"""Capturing CUDA graphs in a process whose other threads also use the GPU."""

import contextlib
import functools
import gc
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

# Libraries choose their kernels and take their workspaces in the first calls.
WARM_UP_CALLS = 3

no_capture = threading.Lock()
"""Held by another thread while it runs a network. A capture would make its random draws fail."""


def capture(function: Callable[[], Any]) -> tuple[Callable[[], None], Any]:
    """Records the function's kernels without running them. Returns the replay and its outputs.

    The current stream must be the one that warmed the function up, and not the default. Graphs
    that are captured on one stream share a workspace, so they must not be replayed at once.
    """
    graph = torch.cuda.CUDAGraph()
    with no_capture, _refusing_to_wait(), _without_collection():
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            outputs = function()
        finally:
            graph.capture_end()
    return graph.replay, outputs


@contextlib.contextmanager
def side_stream(device: torch.device) -> Iterator[None]:
    """The stream on which updates are warmed up and captured, in order with the current one."""
    main, side = torch.cuda.current_stream(device), _side_stream(device)
    side.wait_stream(main)
    try:
        with torch.cuda.stream(side):
            yield
    finally:
        main.wait_stream(side)


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextlib.contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """A read-back that reached CUDA would spoil the capture, and torch's random state with it."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Freeing an earlier graph is not allowed during a capture."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
