"""Whether a network may let its data decide the shapes that it computes with."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import torch
from torch import Tensor

_tracing: ContextVar[bool] = ContextVar("tracing", default=False)


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """The operations within it are recorded, to be run again on other data."""
    token = _tracing.set(True)
    try:
        yield
    finally:
        _tracing.reset(token)


def is_tracing() -> bool:
    return _tracing.get() or torch.compiler.is_compiling()


def may_vary(tensor: Tensor) -> bool:
    """It saves work on a CPU. A GPU would have to be waited for, and a graph has fixed shapes."""
    return tensor.is_cpu and not is_tracing()
