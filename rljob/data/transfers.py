"""Moving arrays to a GPU and back, without waiting for the work that is queued on it."""

import functools
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import optree
import torch
from torch import Tensor

# A larger array takes longer to copy than to launch a copy for, and may be pinned already.
_PACKED_BYTES = 2**18
# Kernels read faster from aligned addresses.
_ALIGNMENT = 256
# Holding the arrays keeps a reused buffer from being filled again while the GPU reads it.
_uploading: deque[tuple[torch.cuda.Event, Any]] = deque()


def upload(arrays: Any, device: torch.device) -> Any:
    """A tree of arrays as tensors. The copy runs beside any update that is still under way."""
    if device.type != "cuda":
        tensors = optree.tree_map(_as_tensor, arrays)
        return tensors if device.type == "cpu" else optree.tree_map(lambda t: t.to(device), tensors)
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


class StaticInputs:
    """Tensors at fixed addresses, as a CUDA graph needs, for arrays and tensors like `examples`."""

    def __init__(self, examples: Sequence[np.ndarray | Tensor], device: torch.device) -> None:
        self._offsets: dict[int, int] = {}
        """Those of the small arrays in one block, so that they are sent by one copy."""
        size = 0
        for index, example in enumerate(examples):
            if isinstance(example, np.ndarray) and example.nbytes <= _PACKED_BYTES:
                self._offsets[index] = size
                size += -(-example.nbytes // _ALIGNMENT) * _ALIGNMENT
        self._block = torch.empty(size, dtype=torch.uint8, device=device)
        self._apart = [index for index in range(len(examples)) if index not in self._offsets]
        self.tensors = [
            torch.empty_like(_as_tensor(each), device=device, memory_format=torch.contiguous_format)
            for each in examples
        ]
        for index, offset in self._offsets.items():
            like = self.tensors[index]
            part = self._block[offset : offset + like.nbytes]
            self.tensors[index] = part.view(like.dtype).view(like.shape)

    def fill(self, leaves: Sequence[Any]) -> None:
        block = self._block
        if self._offsets:
            staged = torch.empty(len(block), dtype=torch.uint8, pin_memory=block.is_cuda)
            memory = staged.numpy()
            for index, offset in self._offsets.items():
                leaf = leaves[index]
                np.ndarray(leaf.shape, leaf.dtype, memory, offset)[...] = leaf
            block.copy_(staged, non_blocking=True)
        apart = upload([leaves[index] for index in self._apart], block.device)
        for index, tensor in zip(self._apart, apart, strict=True):
            self.tensors[index].copy_(tensor)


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
