"""Many small arrays in one block of bytes, so that one operation copies or sends them all."""

from collections.abc import Sequence
from typing import Any

import numpy as np


class Packing:
    """For arrays with the examples' shapes and types. The widest come first, so all are aligned."""

    def __init__(self, examples: Sequence[np.ndarray]) -> None:
        keys = [(-each.itemsize, each.dtype.kind) for each in examples]
        self._order = sorted(range(len(examples)), key=keys.__getitem__)
        self.nbytes, offsets = 0, {}
        for index in self._order:
            offsets[index] = self.nbytes
            self.nbytes += examples[index].nbytes
        self._places = [(each.shape, each.dtype, offsets[i]) for i, each in enumerate(examples)]
        # They come first among the arrays whose elements are single bytes.
        start = sum(each.nbytes for each in examples if each.itemsize > 1)
        self._booleans = slice(start, start + sum(e.nbytes for e in examples if e.dtype == bool))

    def views(self, block: Any) -> list[np.ndarray]:
        return [np.ndarray(shape, dtype, block, offset) for shape, dtype, offset in self._places]

    def rows(self, count: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """That many blocks of zeros, and each array's view [count, ...] across them."""
        stride = -(-self.nbytes // 8) * 8
        blocks = np.zeros((count, stride), np.uint8)
        return blocks, [
            np.ndarray((count, *one.shape), one.dtype, blocks, offset, (stride, *one.strides))
            for one, (_, _, offset) in zip(self.views(blocks), self._places, strict=True)
        ]

    def pack(self, arrays: Sequence[np.ndarray]) -> bytes:
        return b"".join([arrays[index].tobytes() for index in self._order])

    def unpack(self, data: bytes | bytearray) -> list[np.ndarray]:
        """Raises ValueError for bytes that `pack` cannot have given."""
        if len(data) != self.nbytes:
            raise ValueError(f"{len(data)} bytes are not the {self.nbytes} that were expected")
        if data[self._booleans].translate(None, b"\0\1"):
            raise ValueError("a boolean is neither 0 nor 1")
        return self.views(data if isinstance(data, bytearray) else bytearray(data))
