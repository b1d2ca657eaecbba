"""How many rows of a table of entities a traced step computes with."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

import optree
from gymnasium import Space

from rljob import spaces
from rljob.spaces import Entities, Tree

_SMALLEST = 8


class Bucket(NamedTuple):
    entities: int
    edges: int


current: ContextVar[Bucket | None] = ContextVar("bucket", default=None)


class Buckets:
    """The bucket only grows, by a half or a third at a time, so a run compiles few steps."""

    def __init__(self, space: Space) -> None:
        parts = enumerate(spaces.parts(space))
        self._parts = {place: part for place, part in parts if isinstance(part, Entities)}
        self._bucket = Bucket(_SMALLEST, _SMALLEST)

    def __bool__(self) -> bool:
        return bool(self._parts)

    def grows_for(self, observation: Tree) -> bool:
        """Makes room for those arrays or tensors [..., rows, columns]."""
        before, leaves = self._bucket, optree.tree_leaves(observation)
        for place, part in self._parts.items():
            flags, (entities, edges) = leaves[place][..., 0], self._bucket
            while flags[..., entities : part.limit].any():
                entities = _next(entities)
            while flags[..., part.limit + edges :].any():
                edges = _next(edges)
            self._bucket = Bucket(entities, edges)
        return self._bucket != before

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        """Within it, a traced network sees only observations that there is room for."""
        token = current.set(self._bucket)
        try:
            yield
        finally:
            current.reset(token)


def _next(size: int) -> int:
    return size * 3 // 2 if size.bit_count() == 1 else size * 4 // 3
