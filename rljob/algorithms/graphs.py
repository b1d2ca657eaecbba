"""Running the device's part of an update without its Python: as a CUDA graph, or compiled."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Literal

import numpy as np
import optree
from torch import Tensor

from rljob.data import cuda_graphs
from rljob.data.transfers import StaticInputs, upload

log = logging.getLogger(__name__)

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

    The method takes and gives trees of tensors, and arrays reach it as such. It must change only
    tensors, in place, and all that varies between calls must be in a tensor, as its scheduled
    settings are while it is recorded. It is captured anew when the shapes change.
    """

    def __init__(self, method: Any) -> None:
        self._method, self._owner, self._mode = method, method.__self__, _mode.get()
        self._form: Any = None
        self._calls = 0
        self._replay: Callable[[list[Any]], Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        device = self._owner.device
        if self._mode == "eager":
            return self._method(*upload(arguments, device))
        arguments = (self._scheduled(), *arguments)
        if self._mode == "compiled":
            arguments = upload(arguments, device)
        leaves, structure = optree.tree_flatten(arguments)
        if (form := (structure, [(leaf.shape, leaf.dtype) for leaf in leaves])) != self._form:
            self._form, self._calls, self._replay = form, 0, None
        self._calls += 1
        if self._mode == "cuda_graph" and self._calls <= cuda_graphs.WARM_UP_CALLS:
            tensors = upload(arguments, device)
            with cuda_graphs.side_stream(device):
                return self._with_settings(*tensors)
        try:
            return self._replay(leaves) if self._replay else self._record(arguments)
        except RuntimeError as error:
            wanted = "compiled" if self._mode == "compiled" else "a CUDA graph"
            self._mode, cause = "eager", str(error).partition("\n")[0]
            log.warning("the update cannot be %s, and runs eagerly: %s", wanted, cause)
            return self(*arguments[1:])

    def forget(self) -> None:
        """Call it when the method would no longer do what it did."""
        self._form = self._replay = None

    def _scheduled(self) -> dict[str, np.ndarray]:
        values = {k: getattr(self._owner.settings, k) for k in self._owner.scheduled_settings}
        return {k: np.array(v, np.float32) for k, v in values.items() if isinstance(v, float)}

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
        inputs = StaticInputs(leaves, self._owner.device)
        inputs.fill(leaves)
        with cuda_graphs.side_stream(self._owner.device):
            run, outputs = cuda_graphs.capture(
                lambda: self._with_settings(*structure.unflatten(inputs.tensors))
            )

        def replay(given: list[Any]) -> Any:
            inputs.fill(given)
            run()
            return optree.tree_map(Tensor.clone, outputs)

        self._replay = replay
        return replay(leaves)
