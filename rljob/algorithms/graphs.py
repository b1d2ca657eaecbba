"""Running the device's part of an update without its Python: as a CUDA graph, or compiled."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Literal

import numpy as np
import optree
import torch
from torch import Tensor

from rljob.data.transfers import upload

log = logging.getLogger(__name__)

# Libraries choose their kernels and take their workspaces in the first calls.
_WARM_UP_CALLS = 3

Mode = Literal["eager", "cuda_graph", "compiled"]

_mode: ContextVar[Mode] = ContextVar("graph_mode", default="eager")


@contextlib.contextmanager
def using(mode: Mode) -> Iterator[None]:
    """Holds for each `Graphed` that is made within it."""
    token = _mode.set(mode)
    try:
        yield
    finally:
        _mode.reset(token)


class Graphed:
    """Calls a method of a `Learning`, or replays what it did.

    The method takes and gives trees of tensors. It must change only tensors, in place, and all that
    varies between calls must be in a tensor, as its scheduled settings are while it is recorded.
    It is captured anew when the shapes change.
    """

    def __init__(self, method: Any) -> None:
        self._method, self._owner, self._mode = method, method.__self__, _mode.get()
        self._form: Any = None
        self._calls = 0
        self._replay: Callable[[list[Tensor]], Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._mode == "eager":
            return self._method(*arguments)
        arguments = (self._scheduled(), *arguments)
        leaves, structure = optree.tree_flatten(arguments)
        if (form := (structure, [(leaf.shape, leaf.dtype) for leaf in leaves])) != self._form:
            self._form, self._calls, self._replay = form, 0, None
        self._calls += 1
        if self._mode == "cuda_graph" and self._calls <= _WARM_UP_CALLS:
            with _side_stream():
                return self._with_settings(*arguments)
        try:
            return self._replay(leaves) if self._replay else self._record(arguments)
        except RuntimeError as error:
            wanted = "compiled" if self._mode == "compiled" else "a CUDA graph"
            self._mode, cause = "eager", str(error).partition("\n")[0]
            log.warning("the update cannot be %s, and runs eagerly: %s", wanted, cause)
            return self._method(*arguments[1:])

    def forget(self) -> None:
        """Call it when the method would no longer do what it did."""
        self._form = self._replay = None

    def _scheduled(self) -> dict[str, Tensor]:
        values = {k: getattr(self._owner.settings, k) for k in self._owner.scheduled_settings}
        numbers = {k: np.array(v, np.float32) for k, v in values.items() if isinstance(v, float)}
        tensors: dict[str, Tensor] = upload(numbers, self._owner.device) if numbers else {}
        return tensors

    def _with_settings(self, scheduled: dict[str, Tensor], *arguments: Any) -> Any:
        settings = self._owner.settings
        self._owner.settings = settings.model_copy(update=scheduled)
        try:
            return self._method(*arguments)
        finally:
            self._owner.settings = settings

    def _record(self, arguments: Any) -> Any:
        if self._mode == "compiled":
            # torch's compiler takes a second to import.
            from rljob.algorithms.compilation import Compiled

            self._replay = compiled = Compiled(self._with_settings, arguments)
            return compiled.first_result
        leaves, structure = optree.tree_flatten(arguments)
        inputs = [leaf.clone() for leaf in leaves]
        run, outputs = capture(lambda: self._with_settings(*structure.unflatten(inputs)))

        def replay(given: list[Tensor]) -> Any:
            for held, leaf in zip(inputs, given, strict=True):
                held.copy_(leaf)
            run()
            return optree.tree_map(Tensor.clone, outputs)

        self._replay = replay
        return replay(leaves)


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
