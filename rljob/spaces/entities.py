"""A `Sequence` or a `Graph` as a table of one size, which all the rest of rljob takes for a Box."""

import math
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

USUAL_LIMIT = 128
EDGES_PER_NODE = 4
LINK_COLUMNS = 3
"""Before an edge's features, its row has a 1, and the nodes that it leads from and to."""


class Entities(Box):
    """A row for each of `limit` entities: a 1 and its features, or zeros if it is absent.

    A graph's entities are its nodes, and a row for each of its edges follows them.
    """

    def __init__(
        self, entity: Space, limit: int, is_graph: bool = False, edge: Space | None = None
    ) -> None:
        self.entity, self.limit, self.is_graph, self.edge = entity, limit, is_graph, edge
        self.features, self.edge_features = width(entity), 0 if edge is None else width(edge)
        self.edge_limit = EDGES_PER_NODE * limit * is_graph
        columns = max(1 + self.features, (LINK_COLUMNS + self.edge_features) * is_graph)
        super().__init__(-np.inf, np.inf, (limit + self.edge_limit, columns), np.float32)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entities) and self._parts() == other._parts()

    def __repr__(self) -> str:
        inner = f"Graph({self.entity}, {self.edge}" if self.is_graph else f"Sequence({self.entity}"
        return f"{inner}, at most {self.limit})"

    def _parts(self) -> tuple[Any, ...]:
        return self.entity, self.limit, self.is_graph, self.edge


def width(space: Space) -> int:
    """The numbers that a value is flattened to, with each choice one-hot."""
    if isinstance(space, Dict | Tuple):
        return sum(map(width, space.values() if isinstance(space, Dict) else space))
    if isinstance(space, Discrete | MultiDiscrete):
        return int(space.n if isinstance(space, Discrete) else space.nvec.sum())
    return math.prod(space.shape or ())
