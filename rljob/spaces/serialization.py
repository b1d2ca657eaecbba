"""A space as JSON and back, which also decides whether rljob supports it."""

import operator
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import (
    Box,
    Dict,
    Discrete,
    Graph,
    MultiBinary,
    MultiDiscrete,
    Sequence,
    Text,
    Tuple,
)

from rljob.errors import InputError
from rljob.spaces.entities import EDGES_PER_NODE, USUAL_LIMIT, Entities, width
from rljob.spaces.trees import choices, parts

MAX_DEPTH = 16
MAX_ELEMENTS = 2**26
# Some text spaces, such as MiniGrid's missions, declare no length.
UNDECLARED_TEXT_LENGTH = 1024


def to_json(space: Space, depth: int = 0, limit: int = USUAL_LIMIT) -> dict[str, Any]:
    """The space as plain values. Raises InputError for one that rljob does not support.

    `limit` is the most entities that a `Sequence` or a `Graph` may have.
    """
    if depth > MAX_DEPTH:
        raise InputError(f"a space may be nested at most {MAX_DEPTH} deep")
    if isinstance(space, Dict | Tuple) and not len(space):
        raise InputError(f"the space {space} is empty")
    if isinstance(space, Dict):
        if not all(isinstance(key, str) for key in space):
            raise InputError(f"the keys of a Dict space must be strings, unlike {list(space)}")
        return {
            "type": "Dict",
            "spaces": {k: to_json(v, depth + 1, limit) for k, v in space.items()},
        }
    if isinstance(space, Tuple):
        return {"type": "Tuple", "spaces": [to_json(part, depth + 1, limit) for part in space]}
    if isinstance(space, Sequence | Graph | Entities):
        return _entities_to_json(space, depth, limit)
    if isinstance(space, Text):
        return {
            "type": "Text",
            "minLength": space.min_length,
            "maxLength": space.max_length,
            "characters": space.characters,
        }
    if isinstance(space, Space) and getattr(space, "dtype", None) == np.dtype(str):
        return to_json(Text(UNDECLARED_TEXT_LENGTH, min_length=0))
    if not isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
        raise InputError(
            f"the space {space!r:.80} is not supported: "
            "use Box, Discrete, MultiDiscrete, MultiBinary, Text, Sequence, Graph, Dict or Tuple"
        )
    shape = list(map(int, space.shape or ()))
    if not 0 < np.prod(shape) <= MAX_ELEMENTS:
        raise InputError(f"a space must have 1 to {MAX_ELEMENTS} elements, unlike {space!r:.80}")
    if sum(choices(space)) > MAX_ELEMENTS:
        raise InputError(f"a space may have at most {MAX_ELEMENTS} choices, unlike {space!r:.80}")
    if isinstance(space, MultiBinary):
        return {"type": "MultiBinary", "shape": shape}
    own: dict[str, Any]
    if isinstance(space, Box):
        own = {"type": "Box", "shape": shape, "low": _bound(space.low), "high": _bound(space.high)}
    elif isinstance(space, Discrete):
        own = {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    else:
        own = {"type": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    return {**own, "dtype": str(space.dtype)}


def _entities_to_json(space: Sequence | Graph | Entities, depth: int, limit: int) -> dict[str, Any]:
    inner: dict[str, Any]
    if isinstance(space, Entities):
        is_graph, limit, inner = (
            space.is_graph,
            space.limit,
            {"space": space.entity, "edgeSpace": space.edge},
        )
    elif is_graph := isinstance(space, Graph):
        inner = {"space": space.node_space, "edgeSpace": space.edge_space}
    else:
        inner = {"space": space.feature_space}
    described = {key: to_json(own, depth + 1) for key, own in inner.items() if own is not None}
    for part in (part for own in described.values() for part in parts(_from_json(own))):
        if isinstance(part, Text | Entities):
            raise InputError(f"an entity may hold only numbers and choices, unlike {part!r:.80}")
    _check_size(limit, *map(_from_json, described.values()))
    return {"type": "Graph" if is_graph else "Sequence", "limit": limit} | described


def _check_size(limit: int, *inner: Space) -> None:
    if not 0 < limit * (1 + EDGES_PER_NODE) * max(map(width, inner)) <= MAX_ELEMENTS:
        raise InputError(f"{limit} entities of {inner[0]!r:.80} are too few or too many numbers")


def _bound(values: np.ndarray) -> list[Any]:
    """One entry if all are equal. JSON has no infinity, so that is spelled out."""
    flat = values.ravel()
    entries = flat[:1] if (flat == flat[0]).all() else flat
    return [str(entry) if np.isinf(entry) else entry.item() for entry in entries]


def from_json(data: Any) -> Space:
    """The space that `to_json` described. Raises ValueError for anything else."""
    try:
        space = _from_json(data)
    except (LookupError, TypeError, AttributeError, AssertionError, ArithmeticError) as error:
        raise ValueError(f"not a space: {error!r}") from None
    to_json(space)
    return space


def _from_json(data: Any) -> Space:
    if np.prod(data.get("shape", ()), dtype=float) > MAX_ELEMENTS:
        raise ValueError(f"a space may have at most {MAX_ELEMENTS} elements")
    match data["type"]:
        case "Dict":
            return Dict([(key, _from_json(part)) for key, part in data["spaces"].items()])
        case "Tuple":
            return Tuple(map(_from_json, data["spaces"]))
        case "Sequence" | "Graph" as kind:
            entity, *edge = (
                _from_json(data[key]) for key in ("space", "edgeSpace") if data.get(key)
            )
            _check_size(limit := operator.index(data["limit"]), entity, *edge)
            return Entities(entity, limit, kind == "Graph", *edge)
        case "Text":
            return Text(data["maxLength"], min_length=data["minLength"], charset=data["characters"])
        case "MultiBinary":
            # Gymnasium tells MultiBinary(3) from MultiBinary([3]), which few write.
            return MultiBinary(data["shape"][0] if len(data["shape"]) == 1 else data["shape"])
        case "Discrete":
            return Discrete(data["n"], start=data["start"], dtype=data["dtype"])
        case "MultiDiscrete":
            return MultiDiscrete(data["nvec"], data["dtype"], start=data["start"])
        case "Box":
            low, high = (
                np.resize(np.array(data[end], object).astype(data["dtype"]), data["shape"])
                for end in ("low", "high")
            )
            return Box(low, high, dtype=data["dtype"])
    raise ValueError(f"not a kind of space: {data['type']!r:.40}")


def canonical(space: Space, limit: int = USUAL_LIMIT) -> Space:
    """The space as the learner and a saved policy see it."""
    return from_json(to_json(space, limit=limit))
