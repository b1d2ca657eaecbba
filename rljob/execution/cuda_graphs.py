"""Capturing CUDA graphs in a process whose other threads also use the GPU."""

import contextlib
import gc
import threading
from collections.abc import Callable, Iterator

import torch

no_capture = threading.RLock()
"""Held by another thread while it runs a network. A capture would make its random draws fail."""


def capture(function: Callable[[], None], stream: torch.cuda.Stream) -> Callable[[], None]:
    """Records the function's kernels without running them, and returns what replays them.

    `stream` must be the one that warmed the function up. Graphs that are captured on one stream
    share a workspace, so they must not be replayed at once.
    """
    graph = torch.cuda.CUDAGraph()
    recording = torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local")
    # If the capture fails, `recording` does not put the current stream back.
    with no_capture, _without_collection(), torch.cuda.stream(stream), recording:
        function()
    return graph.replay


@contextlib.contextmanager
def on(stream: torch.cuda.Stream) -> Iterator[None]:
    """The work within it goes to that stream, in order with the work of the current one."""
    main = torch.cuda.current_stream(stream.device)
    stream.wait_stream(main)
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        main.wait_stream(stream)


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
