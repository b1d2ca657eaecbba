"""Running a package from AOTInductor through its C interface.

torch's own runner holds Python's lock, which would stop the learner's streams during an update.
"""

import ctypes
import weakref
from pathlib import Path

import torch

from rljob.execution.programs import Segment

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Package:
    """A `Runner` of the segment that it was compiled from."""

    def __init__(self, path: Path, segment: Segment) -> None:
        library, locked = ctypes.CDLL(str(path.absolute())), ctypes.PyDLL(str(path.absolute()))
        self._run, self._copy = library.AOTInductorModelRun, locked.aoti_torch_new_tensor_handle
        self._model = ctypes.c_void_p()
        if locked.AOTInductorModelCreate(ctypes.byref(self._model), None):
            raise OSError(f"{path} does not load")
        tensors = {id(each): each for row in segment.arguments for each in row}
        capsules = torch._C._aoti.unsafe_alloc_void_ptrs_from_tensors(list(tensors.values()))
        handles = {
            key: ctypes.c_void_p(_pointer_in(capsule, None))
            for key, capsule in zip(tensors, capsules, strict=True)
        }
        self._rows = [[handles[id(each)] for each in row] for row in segment.arguments]
        self._given = (ctypes.c_void_p * len(self._rows[0]))()
        size = ctypes.sizeof(ctypes.c_void_p)
        self._places = [ctypes.byref(self._given, size * i) for i in range(len(self._given))]
        weakref.finalize(self, _free, locked, self._model, list(handles.values())).atexit = False

    def __call__(self, row: int) -> None:
        # A run frees the handles that it is given.
        failed = any(map(self._copy, self._rows[row], self._places))
        if failed or self._run(self._model, self._given, None):
            raise RuntimeError("a compiled step failed: learner.compile=false would show where")


def _free(library: ctypes.CDLL, model: ctypes.c_void_p, handles: list[ctypes.c_void_p]) -> None:
    library.AOTInductorModelDelete(model)
    for handle in handles:
        library.aoti_torch_delete_tensor_object(handle)
