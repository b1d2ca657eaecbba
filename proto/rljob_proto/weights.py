"""Weights in chunks, so that their size has no limit but protobuf's 2 GiB."""

from collections.abc import Container, Iterable, Mapping

import numpy as np

from rljob_proto import arrays
from rljob_proto.v1 import stream_pb2 as pb

CHUNK_BYTES = 2**20
_BFLOAT16 = "bfloat16"


def to_chunks(
    weights: Mapping[str, np.ndarray],
    version: int,
    bfloat16: Container[str] = (),
    opponent: int = 0,
    policies: Iterable[str] = (),
) -> list[bytes]:
    """Serialised `LearnerMessage`s. The weights named in `bfloat16` are rounded to it."""
    message = pb.Weights()
    for name, array in weights.items():
        arrays.write(_to_bfloat16(array) if name in bfloat16 else array, message.arrays[name])
        if name in bfloat16:
            message.arrays[name].dtype = _BFLOAT16
    data, chunks = message.SerializeToString(), []
    for start in range(0, len(data) or 1, CHUNK_BYTES):
        chunk = pb.LearnerMessage()
        chunk.weights.version, chunk.weights.last = version, start + CHUNK_BYTES >= len(data)
        chunk.weights.data = data[start : start + CHUNK_BYTES]
        chunk.weights.opponent = opponent
        chunk.weights.policies.extend(policies if chunk.weights.last else ())
        chunks.append(chunk.SerializeToString())
    return chunks


def from_chunks(chunks: Iterable[pb.WeightsChunk]) -> dict[str, np.ndarray]:
    message = pb.Weights.FromString(b"".join(chunk.data for chunk in chunks))
    return {name: _read(array) for name, array in message.arrays.items()}


def _to_bfloat16(array: np.ndarray) -> np.ndarray:
    """The upper half of each float32, rounded to the nearest even. NumPy has no such type."""
    bits = array.view(np.uint32)
    rounded: np.ndarray = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16
    return rounded.astype(np.uint16)


def _read(message: pb.Array) -> np.ndarray:
    if message.dtype != _BFLOAT16:
        return arrays.view(message).copy()
    message.dtype = "uint16"
    return (arrays.view(message).astype(np.uint32) << 16).view(np.float32)
