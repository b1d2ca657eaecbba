"""What the protocol's HTTP and gRPC forms share: its tensors, requests and errors."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from importlib import metadata
from typing import Any

import numpy as np

VERSION = "1"
OK = HTTPStatus.OK
MOST_ROWS, MOST_AXES = 4096, 32
SERVER: dict[str, Any] = {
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
_LONGEST_ID = 1024
_NUMBERS = {int, float, bool}


class Refusal(Exception):
    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status

    def settled(self) -> "Refusal":
        """Its frames may refer to it, and would hold a large request until a garbage collection."""
        return self.with_traceback(None)


@dataclass(slots=True)
class Request:
    inputs: dict[str, np.ndarray]
    outputs: Collection[str]
    """With none, all are wanted."""
    parameters: Mapping[str, Any]
    size: int = 0
    """The bytes that the transport holds until it is answered."""
    id: str = ""
    """A server that logs its decisions fills in one that is empty."""


Form = tuple[str, np.dtype, Sequence[int], int]
"""What a request says of a tensor: its name, type, shape and number of elements."""


def is_served(own: str, name: str, version: str) -> bool:
    return name == own and version in (VERSION, "")


def check_model(own: str, name: str, version: str) -> None:
    if not is_served(own, name, version):
        message = f"there is only the model {own}, in the version {VERSION}"
        raise Refusal(message, HTTPStatus.NOT_FOUND)


def checked_id(request_id: str) -> str:
    if len(request_id) > _LONGEST_ID:
        raise Refusal(f"a request's id may have {_LONGEST_ID} characters")
    return request_id


def datatype(dtype: np.dtype) -> str:
    return "BYTES" if dtype.kind == "U" else _DATATYPES[dtype]


def form(name: str, kind: str, shape: Sequence[int]) -> Form:
    if (dtype := _DTYPES.get(kind)) is None:
        raise Refusal(f"{name:.80} has the datatype {kind!r:.40}, not one of {', '.join(_DTYPES)}")
    for size in shape:
        if type(size) is not int or size < 1 or len(shape) > MOST_AXES:
            raise Refusal(f"the shape of {name:.80} must be a list of whole numbers from 1 up")
    return name, dtype, shape, math.prod(shape)


def add_input(inputs: dict[str, np.ndarray], form: Form, data: Any) -> None:
    """`data` is the raw bytes, or the elements in a list that may be nested."""
    name, dtype, shape, size = form
    if name in inputs:
        raise Refusal(f"{name:.80} is given twice")
    if type(data) is bytes and len(data) == size * dtype.itemsize and not dtype.hasobject:
        inputs[name] = np.ndarray(shape, dtype, data)
        return
    try:
        if dtype.hasobject:
            elements = _texts(data)
        else:
            elements = np.frombuffer(data, dtype) if type(data) is bytes else _numbers(data)
    except ValueError as error:
        kind = datatype(dtype)
        raise Refusal(f"the data of {name:.80} is not {kind}: {error!s:.200}") from None
    if elements.size != size:
        raise Refusal(f"{name:.80} has the shape {list(shape)}, but {elements.size} elements")
    inputs[name] = elements.reshape(shape)


def _numbers(data: list[Any]) -> np.ndarray:
    """With one text among them, NumPy would make every element as wide as that."""
    flat = np.array(data, object).ravel() if data and type(data[0]) is list else data
    if not _NUMBERS.issuperset(map(type, flat)):
        raise ValueError("it holds something other than numbers, or lists of unequal lengths")
    return np.array(data)


def _texts(data: Any) -> np.ndarray:
    """Raw, each has its length in four bytes before it."""
    if isinstance(data, bytes):
        raw, data, end = data, [], 0
        while end < len(raw):
            if len(data) == MOST_ROWS:
                raise too_many_rows(MOST_ROWS)
            start = end + 4
            if (end := start + int.from_bytes(raw[end:start], "little")) > len(raw):
                raise ValueError("its last element is cut short")
            data.append(raw[start:end])
    given = np.array(data, object).ravel()
    texts = [each.decode() if isinstance(each, bytes) else each for each in given]
    if not all(isinstance(each, str) for each in texts):
        raise ValueError("it holds something other than text")
    return np.array(texts, object)


def too_many_rows(most: int) -> Refusal:
    return Refusal(f"a request may have {most} rows", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
