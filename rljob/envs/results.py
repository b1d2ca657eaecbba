"""What an environment's `reset` and `step` must return."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from rljob.errors import TrainingError

RESET_RESULT = ("observation", "info")
STEP_RESULT = ("observation", "reward", "terminated", "truncated", "info")
MOST_ELEMENTS, _LONGEST_TEXT, _DEEPEST = 512, 1000, 6
NUMBERS = (float, int, np.floating, np.integer, np.bool_)


def wrong_result(name: str, fields: tuple[str, ...], detail: str) -> TrainingError:
    method = "reset" if fields == RESET_RESULT else "step"
    return TrainingError(f"{name}: {method} must return ({', '.join(fields)}), {detail}")


def one_number(name: str, what: str, value: Any, dtype: type = float) -> Any:
    """Environments often give one as an array of one element."""
    try:
        return np.array(value, dtype).item()
    except (ValueError, TypeError):
        raise TrainingError(f"{name}: {what} is {value!r:.60}, which is not one number") from None


def cells(value: Any, name: str = "") -> dict[str, Any]:
    """Its numbers and texts by path, as in `info.position[0]`. Large arrays are left out."""
    if isinstance(value, np.generic):
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    if isinstance(value, int | float | str):
        return {name: value[:_LONGEST_TEXT] if isinstance(value, str) else value}
    found: dict[str, Any] = {}
    if name.count(".") + name.count("[") > _DEEPEST:
        return found
    if isinstance(value, Mapping):
        for key, inner in value.items():
            path = f"{name}.{key}" if name else str(key)
            if type(inner) in (int, float, np.float64):
                found[path] = inner if type(inner) is int else float(inner)
            else:
                found |= cells(inner, path)
    elif isinstance(value, np.ndarray) and value.size == 1:
        return cells(value.ravel()[0], name)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        if value.size <= MOST_ELEMENTS:
            # Through text, since a float32 would otherwise show the digits of its rounding.
            exact = value.astype(str).astype(float) if value.dtype == np.float32 else value
            found = dict(zip(_indexed(name, value.size), exact.ravel().tolist(), strict=True))
    elif isinstance(value, np.ndarray | list | tuple):
        each = value.ravel() if isinstance(value, np.ndarray) else value
        for index, inner in enumerate(each if len(each) <= MOST_ELEMENTS else ()):
            found |= cells(inner, f"{name}[{index}]")
    return found


@functools.lru_cache(maxsize=256)
def _indexed(name: str, count: int) -> list[str]:
    return [f"{name}[{index}]" for index in range(count)]
