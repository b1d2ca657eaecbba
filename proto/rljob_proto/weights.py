"""Weights on the wire, in chunks, so that their size has no limit."""

import functools
import json
from collections.abc import Sequence

import numpy as np

from rljob.spaces.packing import Packing
from rljob_proto import arrays
from rljob_proto.messages import Weights
from rljob_proto.v1 import stream_pb2 as pb

CHUNK_BYTES = 2**20
_BFLOAT16 = "bfloat16"
_describe = functools.lru_cache(maxsize=16)(json.dumps)


def to_chunks(weights: Weights) -> list[bytes]:
    """Serialised `LearnerMessages`."""
    each, rounded = weights.arrays.items(), weights.rounded
    contents = _describe(
        tuple((n, _BFLOAT16 if n in rounded else arrays.NAMES[a.dtype], a.shape) for n, a in each)
    )
    data = _parse(contents)[1].pack([_to_bfloat16(a) if n in rounded else a for n, a in each])
    chunks = []
    for start in range(0, len(data) or 1, CHUNK_BYTES):
        chunk = (wrapped := pb.LearnerMessages()).messages.add().weights
        chunk.data = data[start : start + CHUNK_BYTES]
        if start + CHUNK_BYTES >= len(data):
            chunk.contents, chunk.version = contents, weights.version
            chunk.opponent = weights.opponent
            chunk.policies.extend(weights.policies)
        chunks.append(wrapped.SerializeToString())
    return chunks


def from_chunks(chunks: Sequence[pb.WeightsChunk]) -> Weights:
    last = chunks[-1]
    contents, packing = _parse(last.contents)
    views = packing.unpack(bytearray().join(chunk.data for chunk in chunks))
    named = {
        name: (view.astype(np.uint32) << 16).view(np.float32) if dtype == _BFLOAT16 else view
        for (name, dtype, _), view in zip(contents, views, strict=True)
    }
    return Weights(last.version, named, last.opponent, last.policies[:])


@functools.lru_cache(maxsize=16)
def _parse(text: str) -> tuple[list[tuple[str, str, list[int]]], Packing]:
    contents, dtypes = json.loads(text), arrays.DTYPES | {_BFLOAT16: np.dtype(np.uint16)}
    examples = [np.broadcast_to(np.zeros((), dtypes[t]), shape) for _, t, shape in contents]
    return contents, Packing(examples)


def _to_bfloat16(array: np.ndarray) -> np.ndarray:
    """The upper half of each float32, rounded to the nearest even. NumPy has no such type."""
    bits = array.view(np.uint32)
    rounded: np.ndarray = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16
    return rounded.astype(np.uint16)
