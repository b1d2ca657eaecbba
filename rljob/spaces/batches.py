"""Values of a space, in batches."""

import math
from collections.abc import Callable, Sequence, Sized
from functools import partial
from operator import itemgetter
from typing import Any, NoReturn

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from rljob.spaces.entities import Entities
from rljob.spaces.tables import tables
from rljob.spaces.trees import Tokens, Tree, as_tree

_MISFITS = (ValueError, TypeError, OverflowError)
_FEW = 16
# Above this, a library may start threads for a product.
_MOST_MULTIPLIED = 8192


def zeros(space: Space, *batch: int) -> Tree:
    """A batch of zeros, or of the nearest value that a Box allows. A choice is its first."""

    def fill(part: Any) -> np.ndarray:
        if isinstance(part, Text):
            return np.full(batch, "", object)
        value: Any = getattr(part, "start", 0)
        if isinstance(part, Box):
            value = np.zeros_like(part.low).clip(part.low, part.high)
        return np.full((*batch, *part.shape), value, part.dtype)

    return optree.tree_map(fill, as_tree(space))


def stack(space: Space, values: Sequence[Any], path: str = "") -> Tree:
    """Single values as one batch: arrays [B, ...], nested as the space is.

    Raises ValueError for a value that does not fit the space. `path` names it in the message.
    """
    # These two are abstract collections, for which `isinstance` is slow.
    if space.shape is None and isinstance(space, Dict | Tuple):
        columns = _columns(space, values, path).items()
        parts = {k: stack(part, each, f"{path}[{k!r}]") for k, (part, each) in columns}
        return _nested(space, parts)
    if type(space) is Entities:
        return tables(space, values, path, _stacked_and_checked)
    if isinstance(space, Text):
        if not all(issubclass(kind, str) for kind in set(map(type, values))):
            odd = next(value for value in values if not isinstance(value, str))
            raise ValueError(f"{path} is {odd!r:.60}, which is not text")
        return np.array(values, object)
    try:
        batch = _array(values, space.dtype)
    except _MISFITS:
        batch = None
    if batch is None or batch.shape[1:] != space.shape:
        raise ValueError(f"{path}{_misfit(space, values)}")
    return batch


def stacker(space: Space, path: str) -> Callable[[Sequence[Any]], Tree]:
    """`stack` and a `Checker` in one, for many calls. Values that fit take a short way."""
    quick, check = _quick_stacker(space), Checker(space, path)

    def stacked(values: Sequence[Any]) -> Tree:
        try:
            return quick(values)
        except (*_MISFITS, LookupError):
            pass
        check(batch := stack(space, values, path))
        return batch

    return stacked


def _quick_stacker(space: Space) -> Callable[[Sequence[Any]], Tree]:
    if isinstance(space, Dict):
        each = [(key, itemgetter(key), _quick_stacker(part)) for key, part in space.items()]
        return lambda values: {key: part(list(map(get, values))) for key, get, part in each}
    if isinstance(space, Tuple):
        parts = [(itemgetter(index), _quick_stacker(part)) for index, part in enumerate(space)]
        return lambda values: (
            tuple(part(list(map(get, values))) for get, part in parts)
            if max(map(len, values)) == len(parts)
            else _refuse()
        )
    if isinstance(space, Text):
        return partial(stack, space)
    if isinstance(space, Entities):
        return lambda values: batch if is_finite(batch := stack(space, values)) else _refuse()
    shape, dtype, limits = space.shape, np.dtype(space.dtype), _index_limits(space)

    def floats(values: Sequence[Any]) -> np.ndarray:
        batch = np.array(values, dtype)
        return batch if batch.shape[1:] == shape and is_finite(batch) else _refuse()

    def integers(values: Sequence[Any]) -> np.ndarray:
        batch = _array(values, dtype)
        fits = batch.shape[1:] == shape and (limits is None or _are_within(batch, *limits))
        return batch if fits else _refuse()

    return floats if dtype.kind == "f" else integers


def _refuse() -> NoReturn:
    raise ValueError


def conform(space: Space, batch: Any, lanes: int, path: str) -> Tree:
    """A copy of a batch that other code made, as `stack` would give it."""
    if space.shape is None and isinstance(space, Dict | Tuple):
        columns = _columns(space, [batch], path).items()
        parts = {k: conform(part, one, lanes, f"{path}[{k!r}]") for k, (part, [one]) in columns}
        return _nested(space, parts)
    if not isinstance(batch, Sized) or getattr(batch, "ndim", 1) == 0 or len(batch) != lanes:
        raise ValueError(f"{path} is {batch!r:.60}, which is not a batch of {lanes}")
    return stack(space, batch, path)  # type: ignore[arg-type]


def unstack(space: Space, batch: Tree) -> list[Any]:
    """A batch as single values, each as the space's own samples are."""
    if isinstance(space, Dict):
        columns = [unstack(part, batch[key]) for key, part in space.items()]
        return [dict(zip(space.keys(), row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(space, Tuple):
        return list(zip(*map(unstack, space, batch), strict=True))
    if isinstance(space, Discrete) and space.dtype == np.int64:
        return list(batch.tolist())
    if isinstance(space, Box) and not space.shape:
        return [batch[index, ...] for index in range(len(batch))]
    return list(batch)


def _index_limits(space: Space) -> tuple[Any, Any] | None:
    """The least and greatest values of a space whose values are used as indices."""
    if isinstance(space, Discrete):
        return int(space.start), int(space.start) + int(space.n) - 1
    if isinstance(space, MultiDiscrete):
        return space.start, space.start.astype(np.int64) + space.nvec - 1
    if isinstance(space, Tokens):
        return 0, space.buckets
    return (0, 1) if isinstance(space, MultiBinary) else None


def is_finite(array: np.ndarray) -> bool:
    """A sum is the quickest test, and fails too only if it overflows."""
    if array.dtype.kind != "f":
        return True
    if array.size <= _FEW:
        if math.isfinite(sum(array.ravel().tolist())):
            return True
    elif array.size <= _MOST_MULTIPLIED and math.isfinite(np.vdot(array, array)):
        return True
    return bool(np.count_nonzero(np.isfinite(array)) == array.size)


def finite_test(array: np.ndarray) -> Callable[[], bool]:
    """`is_finite` for a contiguous array that is filled again and again."""
    if array.size > _FEW or array.dtype.char not in "fd":
        return partial(is_finite, array)
    values = array.reshape(-1, copy=False).data
    return lambda: math.isfinite(sum(values)) or is_finite(array)


class Checker:
    """Raises ValueError for a value that is not finite, or an index that is out of range."""

    def __init__(self, space: Space, name: str, batch_axes: int = 1) -> None:
        paths, parts, _ = optree.tree_flatten_with_path(as_tree(space))
        self._parts = list(zip(paths, parts, map(_index_limits, parts), strict=True))
        self._name, self._batch_axes = name, batch_axes
        self._has_no_limits = len(parts) == 1 and self._parts[0][2] is None

    def __call__(self, batch: Tree) -> None:
        if self._has_no_limits and type(batch) is np.ndarray and is_finite(batch):
            return
        for (path, part, limits), leaf in zip(self._parts, optree.tree_leaves(batch), strict=True):
            if _are_within(leaf, *limits) if limits else is_finite(leaf):
                continue
            good = (leaf >= limits[0]) & (leaf <= limits[1]) if limits else np.isfinite(leaf)
            index = np.argwhere(~good)[0].tolist()
            where = "".join(f"[{key!r}]" for key in (*path, *index[self._batch_axes :]))
            outside = f", outside {part}" if limits else ""
            raise ValueError(f"{self._name}{where} is {leaf[*index]}{outside}")


def _are_within(leaf: np.ndarray, low: Any, high: Any) -> bool:
    """For a few values, Python is faster than NumPy's several calls."""
    if 0 < leaf.size <= 2 * _FEW and isinstance(high, int) and leaf.dtype.kind != "f":
        values = leaf.ravel().tolist()
        return bool(low <= min(values) and max(values) <= high)
    return bool(np.count_nonzero((leaf >= low) & (leaf <= high)) == leaf.size)


def _columns(space: Any, values: Sequence[Any], path: str) -> dict[Any, tuple[Space, list[Any]]]:
    """Each part of a Dict or Tuple with its values. Keys that a Dict lacks are left out."""
    keys = list(space.keys() if isinstance(space, Dict) else range(len(space)))
    try:
        if isinstance(space, Dict) or max(map(len, values)) == len(keys):
            return {key: (space[key], [value[key] for value in values]) for key in keys}
    except (LookupError, TypeError):
        pass
    raise ValueError(f"{path} does not have the parts {keys} of its space")


def _stacked_and_checked(space: Space, values: Any, count: int | None, path: str) -> Tree:
    batch = stack(space, values, path) if count is None else conform(space, values, count, path)
    if type(space) is not Box:
        Checker(space, path)(batch)
    return batch


def _nested(space: Space, parts: dict[Any, Tree]) -> Tree:
    return parts if isinstance(space, Dict) else tuple(parts.values())


def _array(values: Any, dtype: Any) -> np.ndarray:
    """A cast to whole numbers must lose nothing: NumPy makes 0 of NaN and 0.5, and 44 of 300."""
    if dtype.kind == "f":
        return np.array(values, dtype)
    given = np.array(values)
    if given.dtype == dtype:
        return given
    with np.errstate(invalid="ignore"):
        cast = given.astype(dtype)
    if (changed := cast != given).any():
        raise _Inexact(given, changed)
    return cast


class _Inexact(ValueError):
    """Holds the values, and the mask of those that a cast would change."""


def _misfit(space: Space, values: Sequence[Any]) -> str:
    for value in values:
        try:
            shape = _array([value], space.dtype).shape[1:]
        except _Inexact as error:
            given, changed = error.args
            index = np.argwhere(changed)[0].tolist()
            where = "".join(f"[{axis}]" for axis in index[1:])
            return f"{where} is {given.item(*index)!r:.60}, which does not fit {space.dtype}"
        except _MISFITS:
            return f" is {value!r:.60}, which does not fit {space}"
        if shape != space.shape:
            break
    return f" has the shape {shape}, but its space has {space.shape}"
