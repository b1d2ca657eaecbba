"""Means over a job's learners, each of which holds its share of a batch."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar

import torch
from torch import Tensor

StartAverage = Callable[[Tensor], Callable[[], Tensor]]
"""Starts an all-reduce in place, and returns what waits for its result."""

_BUCKET_BYTES = 2**20

_start_average: ContextVar[StartAverage | None] = ContextVar("start_average", default=None)


@contextlib.contextmanager
def averaged_by(start: StartAverage) -> Iterator[None]:
    token = _start_average.set(start)
    try:
        yield
    finally:
        _start_average.reset(token)


def average(value: Tensor) -> Tensor:
    """Every learner must ask at the same point. With one learner, it is the value itself."""
    if (start := _start_average.get()) is None:
        return value
    return start(value.detach().to(torch.float64, copy=True))()


def average_count(count: int, device: torch.device) -> float:
    """As `average`. Only with several learners does it wait for the device."""
    if _start_average.get() is None:
        return count
    return float(average(torch.tensor(count, device=device)))


def backward(loss: Tensor, parameters: Sequence[Tensor]) -> None:
    """Leaves the mean of all learners' gradients in the parameters."""
    if (start := _start_average.get()) is None:
        loss.backward()
        return
    reducer = _Reducer(parameters, start)
    with contextlib.ExitStack() as hooks:
        for parameter in parameters:
            hooks.enter_context(parameter.register_post_accumulate_grad_hook(reducer.mark_ready))
        loss.backward()
    reducer.finish()


class _Reducer:
    """As in DistributedDataParallel, a bucket crosses while the backward pass fills the next.

    That class cannot be used: it needs one `forward` and one backward pass for each update.
    """

    def __init__(self, parameters: Sequence[Tensor], start: StartAverage) -> None:
        self._start, self._ready = start, set[Tensor]()
        self._buckets: list[list[Tensor]] = [[]]
        for parameter in reversed(parameters):
            if sum(each.nbytes for each in self._buckets[-1]) >= _BUCKET_BYTES:
                self._buckets.append([])
            self._buckets[-1].append(parameter)
        self._underway: list[Callable[[], Tensor]] = []

    def mark_ready(self, parameter: Tensor) -> None:
        self._ready.add(parameter)
        # Always in order, since every learner must start the same all-reduce next.
        for bucket in self._buckets[len(self._underway) :]:
            if not self._ready.issuperset(bucket):
                break
            self._send(bucket)

    def finish(self) -> None:
        for bucket in self._buckets[len(self._underway) :]:
            self._send(bucket)
        for bucket, wait in zip(self._buckets, self._underway, strict=True):
            means = wait().split([parameter.numel() for parameter in bucket])
            for parameter, mean in zip(bucket, means, strict=True):
                parameter.grad = _gradient(parameter).copy_(mean.view_as(parameter))

    def _send(self, bucket: Sequence[Tensor]) -> None:
        self._underway.append(self._start(torch.cat([_gradient(p).flatten() for p in bucket])))


def _gradient(parameter: Tensor) -> Tensor:
    return torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
