"""The few operations in which NumPy and torch differ, so that a connector is written once for both.

Nothing here imports torch. Whoever passes a tensor has imported it.
"""

import sys
from functools import partial
from typing import Any

import numpy as np


def is_tensor(leaf: Any) -> bool:
    return type(leaf) is not np.ndarray and hasattr(leaf, "is_cuda")


def library(leaf: Any) -> Any:
    """`numpy` or `torch`, for the functions that both have under one name."""
    return sys.modules["torch"] if is_tensor(leaf) else np


def cast(leaf: Any, dtype: Any) -> Any:
    """The leaf itself, if it has that NumPy type already."""
    if is_tensor(leaf):
        return leaf.to(getattr(sys.modules["torch"], np.dtype(dtype).name))
    return np.asarray(leaf, dtype)


def copy(leaf: Any) -> Any:
    return leaf.clone() if is_tensor(leaf) else np.copy(leaf)


def is_float(leaf: Any) -> bool:
    return bool(leaf.is_floating_point() if is_tensor(leaf) else leaf.dtype.kind == "f")


def widened(leaf: Any) -> Any:
    """For arithmetic with `Constants`, which widen an array but not always a tensor."""
    return leaf.double() if is_tensor(leaf) else leaf


def with_lanes(leaf: Any, lanes: Any, values: Any) -> Any:
    """With `values` in the lanes of the mask `lanes`. An array is changed in place."""
    if not is_tensor(leaf):
        leaf[lanes] = values[lanes] if isinstance(values, np.ndarray) else values
        return leaf
    torch, chosen = sys.modules["torch"], lanes.reshape(-1, *[1] * (leaf.ndim - 1))
    # ONNX Runtime chooses between values of only some types.
    wide = leaf.dtype if leaf.is_floating_point() or leaf.dtype == torch.uint8 else torch.int64
    values = values.to(wide) if is_tensor(values) else values
    return torch.where(chosen, values, leaf.to(wide)).to(leaf.dtype)


class Constants:
    """Arrays of one shape, with tensors on each device. A traced step sees what is assigned later.

    They share one block of memory, since a compiled step pays for each block that it is passed.
    """

    def __init__(self, *values: Any, dtype: Any = np.float64) -> None:
        self._table = np.array(np.broadcast_arrays(*values), dtype)
        self.arrays = tuple(self._table[row, ...] for row in range(len(values)))
        self._tables: dict[Any, Any] = {}
        self._tensors: dict[Any, tuple[Any, ...]] = {}

    def like(self, leaf: Any) -> tuple[Any, ...]:
        """In the form that can be combined with the leaf."""
        if not is_tensor(leaf):
            return self.arrays
        if (device := leaf.device) not in self._tensors:
            self._tables[device] = library(leaf).from_numpy(self._table).to(device)
            self._tensors[device] = self._tables[device].unbind()
        return self._tensors[device]

    def assign(self, *values: np.ndarray) -> None:
        """To as many of the first arrays."""
        for array, new in zip(self.arrays, values, strict=False):
            array[...] = new
        for device, table in self._tables.items():
            if device.type != "cpu":
                table.copy_(library(table).from_numpy(self._table))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a tensor would no longer share its array's memory."""
        return partial(Constants, dtype=self._table.dtype), self.arrays


def clip(leaf: Any, low: Any, high: Any) -> Any:
    xp = library(leaf)
    return xp.minimum(xp.maximum(widened(leaf), low), high)
