"""Nested state as one safetensors file, with no pickle.

The nesting is JSON, in the tensor `description`. There, `{"tensor": NAME}` and `{"array": NAME}`
stand for the file's other tensors, `{"tuple": [...]}` for a tuple and `{"dict": [[KEY, VALUE]]}`
for a mapping.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import safetensors.torch
import torch

from rljob.errors import InputError

_DESCRIPTION = "description"


def freeze(state: Any) -> Callable[[], bytes]:
    """Copies the state now. The result encodes that copy, and may be called on any thread."""
    tensors: dict[str, torch.Tensor] = {}
    text = json.dumps(_describe(state, "state", tensors), separators=(",", ":"))
    tensors[_DESCRIPTION] = torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)
    return lambda: safetensors.torch.save(tensors)


def _describe(value: Any, path: str, tensors: dict[str, torch.Tensor]) -> Any:
    """Adds copies to `tensors`. As a closure it would be a cycle, and they would outlive it."""

    def keep(tensor: torch.Tensor) -> str:
        name = str(len(tensors))
        tensors[name] = tensor
        return name

    match value:
        case torch.Tensor():
            copy = value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            return {"tensor": keep(copy)}
        case np.ndarray():
            return {"array": keep(torch.from_numpy(value.copy()))}
        case np.generic():
            return value.item()
        case Mapping():
            pairs = [
                [_describe(key, path, tensors), _describe(item, f"{path}/{key}", tensors)]
                for key, item in value.items()
            ]
            return {"dict": pairs}
        case list() | tuple():
            items = [_describe(item, path, tensors) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        case None | int() | float() | str():
            return value
    raise InputError(
        f"{path} is a {type(value).__name__}, but a checkpoint holds only tensors, arrays, "
        "numbers and text, in dicts, lists and tuples"
    )


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def encode(state: Any) -> bytes:
    return freeze(state)()


def decode(content: bytes) -> Any:
    """Raises ValueError for anything that `encode` did not give."""

    def build(tagged: dict[str, Any]) -> Any:
        [(tag, inner)] = tagged.items()
        if tag in ("dict", "tuple"):
            return dict(inner) if tag == "dict" else tuple(inner)
        return tensors[inner] if tag == "tensor" else tensors[inner].numpy()

    try:
        tensors = safetensors.torch.load(content)
        return json.loads(tensors[_DESCRIPTION].numpy().tobytes(), object_hook=build)
    except (safetensors.SafetensorError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"it holds no state: {error}") from None
