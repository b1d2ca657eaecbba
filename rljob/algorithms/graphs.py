"""Replaying the device's part of an update as a CUDA graph, which saves launching each kernel."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import optree
import torch
from torch import Tensor

log = logging.getLogger(__name__)

# Libraries choose their kernels and take their workspaces in the first calls.
_WARM_UP_CALLS = 3

_enabled: ContextVar[bool] = ContextVar("cuda_graphs", default=False)


@contextlib.contextmanager
def enabled(on: bool) -> Iterator[None]:
    """Holds for each `Graphed` that is made within it."""
    token = _enabled.set(on)
    try:
        yield
    finally:
        _enabled.reset(token)


class _Graph(NamedTuple):
    replay: Callable[[], None]
    inputs: list[Tensor]
    outputs: Any


class Graphed:
    """Calls `function`, or replays what it did.

    The function takes and gives trees of tensors. It must change only tensors, in place, and all
    that varies between calls must be in a tensor. It is captured anew when the shapes change.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._capturing = function, _enabled.get()
        self._form: Any = None
        self._calls = 0
        self._graph: _Graph | None = None

    def __call__(self, *arguments: Any) -> Any:
        if not self._capturing:
            return self.function(*arguments)
        leaves, structure = optree.tree_flatten(arguments)
        if (form := (structure, [(leaf.shape, leaf.dtype) for leaf in leaves])) != self._form:
            self._form, self._calls, self._graph = form, 0, None
        self._calls += 1
        if self._calls <= _WARM_UP_CALLS:
            with _side_stream():
                return self.function(*arguments)
        if self._graph is None:
            inputs = [leaf.clone() for leaf in leaves]
            try:
                replay, outputs = capture(lambda: self.function(*structure.unflatten(inputs)))
            except RuntimeError as error:
                self._give_up(error)
                return self.function(*arguments)
            self._graph = _Graph(replay, inputs, outputs)
        for held, leaf in zip(self._graph.inputs, leaves, strict=True):
            held.copy_(leaf)
        self._graph.replay()
        return optree.tree_map(Tensor.clone, self._graph.outputs)

    def forget(self) -> None:
        """Call it when the function would no longer do what it did."""
        self._form = self._graph = None

    def _give_up(self, error: Exception) -> None:
        self._capturing, cause = False, str(error).partition("\n")[0]
        log.warning("the update cannot be a CUDA graph, and runs eagerly: %s", cause)


def capture(function: Callable[[], Any]) -> tuple[Callable[[], None], Any]:
    """Records the function's kernels without running them. Returns the replay and its outputs."""
    graph = torch.cuda.CUDAGraph()
    # The outer context puts the stream back even if the capture fails. Other threads go on
    # using the GPU meanwhile, for inference and for weights.
    with _side_stream(), torch.cuda.graph(graph, capture_error_mode="thread_local"):
        outputs = function()
    return graph.replay, outputs


@contextlib.contextmanager
def _side_stream() -> Iterator[None]:
    """Autograd ties a parameter to the stream of its first use, which must not be the default."""
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        yield
    main.wait_stream(side)
