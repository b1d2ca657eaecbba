"""Moving arrays to a GPU and back, without waiting for the work that is queued on it."""

import functools
from collections import deque
from typing import Any

import numpy as np
import optree
import torch
from torch import Tensor

# Holding the arrays keeps a reused buffer from being filled again while the GPU reads it.
_uploading: deque[tuple[torch.cuda.Event, Any]] = deque()


def upload(arrays: Any, device: torch.device) -> Any:
    """A tree of arrays as tensors. The copy runs beside any update that is still under way."""
    if device.type == "cpu":
        return optree.tree_map(_as_tensor, arrays)
    if all(getattr(leaf, "is_cuda", False) for leaf in optree.tree_leaves(arrays)):
        return arrays
    computing, copying = torch.cuda.current_stream(device), _copying_stream(device)

    def send(array: np.ndarray | Tensor) -> Tensor:
        source = torch.as_tensor(array)
        if source.is_cuda:
            return source
        if not (source.is_contiguous() and source.is_pinned()):
            # torch keeps pinned memory for reuse, once the copy out of it is done.
            source = torch.empty(source.shape, dtype=source.dtype, pin_memory=True).copy_(source)
        tensor = source.to(device, non_blocking=True)
        tensor.record_stream(computing)
        return tensor

    with torch.cuda.stream(copying):
        tensors = optree.tree_map(send, arrays)
    _uploading.append((done := copying.record_event(), arrays))
    computing.wait_event(done)
    while _uploading and _uploading[0][0].query():
        _uploading.popleft()
    return tensors


class Download:
    """A copy of a tree of tensors, as they will be once the work that is queued has been done."""

    def __init__(self, tensors: Any) -> None:
        self._copies = optree.tree_map(_start_copy, tensors)
        devices = {leaf.device for leaf in optree.tree_leaves(tensors) if leaf.is_cuda}
        self._events = [torch.cuda.current_stream(device).record_event() for device in devices]

    def arrived(self) -> bool:
        return all(event.query() for event in self._events)

    def wait(self) -> Any:
        """The tree, as arrays. Any thread may ask."""
        for event in self._events:
            event.synchronize()
        return optree.tree_map(Tensor.numpy, self._copies)


def _as_tensor(array: np.ndarray | Tensor) -> Tensor:
    """Contiguous, as a copy on any other device would be."""
    return array if isinstance(array, Tensor) else torch.from_numpy(np.asarray(array, order="C"))


def _start_copy(tensor: Tensor) -> Tensor:
    # Only CUDA's copies are waited for by an event.
    copy = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=tensor.is_cuda)
    return copy.copy_(tensor.detach(), non_blocking=tensor.is_cuda)


@functools.cache
def _copying_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
