"""Values of a `Sequence` or a `Graph`, as the tables that `Entities` describes."""

from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Dict, GraphInstance, Tuple

from rljob.spaces.entities import Entities, width
from rljob.spaces.trees import Tree, choices, parts

Stack = Callable[[Space, Any, int | None, str], Tree]
"""Checks entities and makes them a batch. It is told their number if they are stacked already."""


def tables(space: Entities, values: Sequence[Any], path: str, stack: Stack) -> np.ndarray:
    """A value is as Gymnasium has it, stacked or not, or is a table already."""
    if isinstance(values, np.ndarray) and values.shape[1:] == space.shape:
        return values.astype(np.float32)
    batch = np.zeros((len(values), *space.shape), np.float32)
    for table, value in zip(batch, values, strict=True):
        if isinstance(value, np.ndarray) and value.shape == space.shape:
            table[...] = value
        elif space.is_graph:
            _put_graph(space, table, value, path, stack)
        else:
            _put_rows(table, _features(space.entity, value, path, stack), path, "entities")
    return batch


def _put_graph(space: Entities, table: np.ndarray, graph: Any, path: str, stack: Stack) -> None:
    try:
        nodes, edges, links = (
            map(graph.get, GraphInstance._fields) if isinstance(graph, Mapping) else graph
        )
        links = (
            np.zeros((0, 2))
            if links is None
            else np.asarray(links)
            .astype(int, casting="same_kind" if len(links) else "unsafe")
            .reshape(len(links), 2)
        )
    except (TypeError, ValueError):
        raise ValueError(
            f"{path} must have nodes, edges, and edge_links of two nodes each"
        ) from None
    features = _features(space.entity, nodes, f"{path}.nodes", stack)
    _put_rows(table[: space.limit], features, path, "nodes")
    if not len(links):
        return
    if (odd := (links < 0) | (links >= len(features))).any():
        raise ValueError(
            f"{path}.edge_links has {links[odd][0]}, and there are {len(features)} nodes"
        )
    own = (
        links[:, :0] if space.edge is None else _features(space.edge, edges, f"{path}.edges", stack)
    )
    if len(own) != len(links):
        raise ValueError(f"{path} has {len(own)} edges and {len(links)} edge_links")
    _put_rows(table[space.limit :], np.concatenate([links, own], 1), path, "edges")


def _put_rows(table: np.ndarray, rows: np.ndarray, path: str, what: str) -> None:
    if len(rows) > len(table):
        raise ValueError(
            f"{path} has {len(rows)} {what}, and the limit is {len(table)}: "
            "train with a higher environment.maxEntities"
        )
    table[: len(rows), 0], table[: len(rows), 1 : 1 + rows.shape[1]] = 1, rows


def _features(space: Space, entities: Any, path: str, stack: Stack) -> np.ndarray:
    """[entities, width]"""
    if (
        not isinstance(entities, Sized)
        or isinstance(entities, str)
        or getattr(entities, "ndim", 1) == 0
    ):
        raise ValueError(f"{path} is {entities!r:.60}, which is not a sequence")
    given: Any = entities
    count = len(given)
    if is_stacked := _is_stacked(space, given):
        count = np.size(optree.tree_leaves(given, lambda each: type(each) is list)[0], 0)
    if not count:
        return np.zeros((0, width(space)), np.float32)
    batch = stack(space, given, count if is_stacked else None, f"an entity of {path}")
    if type(space) is Box:
        return np.reshape(batch, (count, -1))
    columns = []
    for part, leaf in zip(parts(space), optree.tree_leaves(batch), strict=True):
        flat = (leaf - part.start if choices(part) else leaf).reshape(count, -1)
        columns += [flat[:, [i]] == np.arange(n) for i, n in enumerate(choices(part))] or [flat]
    return np.concatenate(columns, 1, dtype=np.float32)


def _is_stacked(space: Space, entities: Any) -> bool:
    """It has each part of all its entities in one array."""
    if isinstance(space, Tuple):
        return bool(entities) and not any(isinstance(each, tuple | list) for each in entities)
    return isinstance(space, Dict) and isinstance(entities, Mapping)
