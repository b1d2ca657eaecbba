"""The few operations in which NumPy and torch differ, so that a connector is written once for both.

Nothing here imports torch. Whoever passes a tensor has imported it.
"""

import sys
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
    """For arithmetic with a `Constant`, which widens an array by itself but not always a tensor."""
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


class Constant:
    """An array with a tensor of it on each device. A traced step sees what is assigned later."""

    def __init__(self, values: Any, dtype: Any = np.float64) -> None:
        self.array = np.array(values, dtype)
        self._tensors: dict[Any, Any] = {}

    def like(self, leaf: Any) -> Any:
        """In the form that can be combined with the leaf."""
        if not is_tensor(leaf):
            return self.array
        if leaf.device not in self._tensors:
            self._tensors[leaf.device] = library(leaf).from_numpy(self.array).to(leaf.device)
        return self._tensors[leaf.device]

    def assign(self, values: np.ndarray) -> None:
        self.array[...] = values
        for device, tensor in self._tensors.items():
            if device.type != "cpu":
                tensor.copy_(library(tensor).from_numpy(self.array))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a tensor would no longer share its array's memory."""
        return Constant, (self.array, self.array.dtype)


class Bounds:
    def __init__(self, low: Any, high: Any, dtype: Any = np.float64) -> None:
        self._low, self._high = Constant(low, dtype), Constant(high, dtype)

    def clip(self, leaf: Any) -> Any:
        xp = library(leaf)
        return xp.minimum(xp.maximum(widened(leaf), self._low.like(leaf)), self._high.like(leaf))
