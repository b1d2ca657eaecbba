"""Observations that stay on a simulator's device. Whoever gives one has imported torch."""

import sys
from typing import Any

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Dict, Tuple

from rljob.spaces import Tree


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_arrays(values: Any) -> Any:
    return optree.tree_map(lambda leaf: leaf.numpy(force=True) if is_tensor(leaf) else leaf, values)


def conform(space: Space, batch: Any, lanes: int, path: str) -> Tree:
    """As `spaces.conform`. It reads no value, since that would wait for the device."""
    if isinstance(space, Dict | Tuple):
        keys: Any = space.keys() if isinstance(space, Dict) else range(len(space))
        try:
            parts = {key: batch[key] for key in keys}
        except (LookupError, TypeError):
            raise ValueError(f"{path} does not have the parts {list(keys)} of its space") from None
        parts = {k: conform(space[k], each, lanes, f"{path}[{k!r}]") for k, each in parts.items()}
        return parts if isinstance(space, Dict) else tuple(parts.values())
    wanted = (lanes, *(space.shape or ()))
    if (shape := tuple(getattr(batch, "shape", ()))) != wanted:
        raise ValueError(f"{path} has the shape {shape}, but a batch of its space has {wanted}")
    torch = sys.modules["torch"]
    return torch.as_tensor(batch).detach().to(getattr(torch, np.dtype(space.dtype).name), copy=True)


def where(lanes: np.ndarray, chosen: Tree, others: Tree) -> Tree:
    """`lanes` is a mask."""
    torch = sys.modules["torch"]
    mask = torch.from_numpy(lanes).to(optree.tree_leaves(others)[0].device, non_blocking=True)
    return optree.tree_map(
        lambda one, other: torch.where(mask.view(-1, *[1] * (one.ndim - 1)), one, other),
        chosen,
        others,
    )


def doubled(batch: Tree) -> Tree:
    """Each lane twice in a row."""
    return optree.tree_map(lambda t: t[:, None].expand(-1, 2, *t.shape[1:]).flatten(0, 1), batch)
