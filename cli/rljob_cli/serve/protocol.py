"""What the protocol's HTTP and gRPC forms share: its tensors, requests and errors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from importlib import metadata
from typing import Any

import numpy as np

MODEL, VERSION = "policy", "1"
OK = HTTPStatus.OK
SERVER = {
    "name": "rljob",
    "version": metadata.version("rljob"),
    "extensions": ["binary_tensor_data", "sequence"],
}

_DTYPES: dict[str, np.dtype] = {
    "BOOL": np.dtype(bool),
    "BYTES": np.dtype(object),
    **{
        f"{kind}{n}": np.dtype(f"{kind.lower()}{n}")
        for kind in ("INT", "UINT")
        for n in (8, 16, 32, 64)
    },
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
}
_DATATYPES = {dtype: name for name, dtype in _DTYPES.items()}
_MOST_AXES = 32


class Refusal(Exception):
    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status


@dataclass(slots=True)
class Request:
    inputs: dict[str, np.ndarray]
    outputs: Sequence[str]
    """With none, all are wanted."""
    parameters: Mapping[str, Any]


def check_model(name: str, version: str) -> None:
    if name != MODEL or version not in ("", VERSION):
        message = f"there is only the model {MODEL}, in the version {VERSION}"
        raise Refusal(message, HTTPStatus.NOT_FOUND)


def datatype(dtype: np.dtype) -> str:
    return "BYTES" if dtype.kind == "U" else _DATATYPES[dtype]


def add_input(
    inputs: dict[str, np.ndarray], name: str, kind: str, shape: Sequence[int], data: Any
) -> None:
    """`data` is the raw bytes, or the elements in a list that may be nested."""
    if name in inputs:
        raise Refusal(f"{name:.80} is given twice")
    if (dtype := _DTYPES.get(kind)) is None:
        raise Refusal(f"{name:.80} has the datatype {kind!r:.40}, not one of {', '.join(_DTYPES)}")
    for size in shape:
        if type(size) is not int or size < 1 or len(shape) > _MOST_AXES:
            raise Refusal(f"the shape of {name:.80} must be a list of whole numbers from 1 up")
    try:
        elements = _texts(data) if dtype.kind == "O" else _numbers(data, dtype)
    except ValueError as error:
        raise Refusal(f"the data of {name:.80} is not {kind}: {error!s:.200}") from None
    if elements.size != math.prod(shape):
        raise Refusal(f"{name:.80} has the shape {list(shape)}, but {elements.size} elements")
    inputs[name] = elements.reshape(shape)


def _numbers(data: Any, dtype: np.dtype) -> np.ndarray:
    if isinstance(data, bytes):
        return np.frombuffer(data, dtype)
    if (elements := np.array(data)).dtype.kind not in "biuf":
        raise ValueError("it holds something other than numbers")
    return elements


def _texts(data: Any) -> np.ndarray:
    """Raw, each has its length in four bytes before it."""
    if isinstance(data, bytes):
        raw, data, end = data, [], 0
        while end < len(raw):
            start = end + 4
            if (end := start + int.from_bytes(raw[end:start], "little")) > len(raw):
                raise ValueError("its last element is cut short")
            data.append(raw[start:end])
    texts = [
        each.decode() if isinstance(each, bytes) else each for each in np.array(data, object).flat
    ]
    if not all(isinstance(each, str) for each in texts):
        raise ValueError("it holds something other than text")
    return np.array(texts, object)
