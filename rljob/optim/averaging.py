"""Means over a job's learners, each of which holds its share of a batch."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import torch
from torch import Tensor

from rljob.execution.tracing import interlude

AllReduce = Callable[[Tensor], object]
"""Replaces a tensor with the learners' mean."""

_all_reduce: ContextVar[AllReduce | None] = ContextVar("all_reduce", default=None)


@contextlib.contextmanager
def averaged_by(all_reduce: AllReduce) -> Iterator[None]:
    token = _all_reduce.set(all_reduce)
    try:
        yield
    finally:
        _all_reduce.reset(token)


def is_alone() -> bool:
    return _all_reduce.get() is None


def average(value: Tensor) -> Tensor:
    """Every learner must ask at the same point. With one learner, it is the value itself."""
    if is_alone():
        return value
    mean = value.detach().to(torch.float64, copy=True, memory_format=torch.contiguous_format)
    return average_in_place([mean])[0]


def average_count(count: int) -> float:
    return count if is_alone() else float(average(torch.tensor(count)))


def average_in_place(tensors: list[Tensor]) -> list[Tensor]:
    """With one all-reduce. Several must be vectors."""
    if (all_reduce := _all_reduce.get()) is None:
        return tensors
    if len(tensors) == 1:
        interlude(all_reduce, tensors[0])
        return tensors
    interlude(all_reduce, joined := torch.cat(tensors))
    return list(joined.split(list(map(len, tensors))))
