"""Running a package from AOTInductor through its C interface.

torch's own runner holds Python's lock, which would stop the learner's streams during an update.
"""

import ctypes
import math
import weakref
from collections.abc import Callable
from ctypes import c_int32, c_int64, c_void_p
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from rljob.execution.programs import Segment

MOST_AXES = 8
_BY_ADDRESS = "AOTInductorModelRunMinimalArrayrefInterfaceV2"
_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _ArrayRef(ctypes.Structure):
    """A contiguous tensor, as `AOTInductorArrayRefTensor` describes it."""

    _fields_ = (
        *(("data", c_void_p), ("numel", c_int64)),
        *((name, c_int64 * MOST_AXES) for name in ("sizes", "strides")),
        *((name, c_int32) for name in ("ndim", "dtype", "device_type", "device_index")),
        ("reserved", c_int64 * 4),
    )


class Package:
    """A `Runner` of the segment that it was compiled from."""

    def __init__(self, path: Path, segment: Segment) -> None:
        self._library = library = ctypes.CDLL(str(path.absolute()))
        self._locked, self._model = ctypes.PyDLL(str(path.absolute())), c_void_p()
        if self._locked.AOTInductorModelCreate(ctypes.byref(self._model), None):
            raise OSError(f"{path} does not load")
        tensors = {id(each): each for row in segment.arguments for each in row}
        capsules = torch._C._aoti.unsafe_alloc_void_ptrs_from_tensors(list(tensors.values()))
        self._handles = {
            key: c_void_p(_pointer_in(capsule, None))
            for key, capsule in zip(tensors, capsules, strict=True)
        }
        """They keep the tensors alive."""
        call = self._by_address if hasattr(library, _BY_ADDRESS) else self._by_handle
        self._calls = list(map(call, segment.arguments))
        handles = list(self._handles.values())
        weakref.finalize(self, _free, self._locked, self._model, handles).atexit = False

    def __call__(self, row: int) -> None:
        if self._calls[row]():
            raise RuntimeError("a compiled step failed: learner.compile=false would show where")

    def _by_address(self, tensors: list[Tensor]) -> Callable[[], int]:
        given = (_ArrayRef * len(tensors))(*map(self._described, tensors))
        return partial(self._library[_BY_ADDRESS], self._model, len(given), given, 0, None)

    def _described(self, tensor: Tensor) -> _ArrayRef:
        sizes, dtype = tuple(tensor.shape), c_int32()
        strides = tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))
        self._locked.aoti_torch_get_dtype(self._handles[id(tensor)], ctypes.byref(dtype))
        return _ArrayRef(tensor.data_ptr(), tensor.numel(), sizes, strides, len(sizes), dtype)

    def _by_handle(self, tensors: list[Tensor]) -> Callable[[], int]:
        handles, given = [self._handles[id(each)] for each in tensors], (c_void_p * len(tensors))()
        places = [ctypes.byref(given, ctypes.sizeof(c_void_p) * i) for i in range(len(given))]
        copy, run = self._locked.aoti_torch_new_tensor_handle, self._library.AOTInductorModelRun
        model = self._model
        # A run frees the handles that it is given.
        return lambda: any(map(copy, handles, places)) or run(model, given, None)


def _free(library: ctypes.CDLL, model: c_void_p, handles: list[c_void_p]) -> None:
    library.AOTInductorModelDelete(model)
    for handle in handles:
        library.aoti_torch_delete_tensor_object(handle)
