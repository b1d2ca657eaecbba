"""Setting an attribute of an environment, wherever among its wrappers that is."""

import inspect
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from rljob.errors import InputError, suggestion

log = logging.getLogger(__name__)

_ABSENT = object()


def owners(env: Any, name: str) -> list[Any]:
    """The outermost object that has the attribute, or that of each member of a vector."""
    for layer in _layers(env):
        # A wrapper may pass a read on to its environment, but would keep a write to itself.
        if (found := inspect.getattr_static(layer, name, _ABSENT)) is not _ABSENT:
            if inspect.isfunction(found) or (isinstance(found, property) and not found.fset):
                raise InputError(f"environment.{name}: that of {type(layer).__name__} is read-only")
            return [layer]
    if isinstance(members := getattr(layer, "envs", None), list):
        return [owner for member in members for owner in owners(member, name)]
    known = (each for layer in _layers(env) for each in dir(layer))
    raise InputError(
        f"environment.{name}: {type(layer).__name__} has no such attribute{suggestion(name, known)}"
    )


def assign(each: Sequence[Any], name: str, value: float) -> None:
    """A whole number is an `int`, which can index and count, unless it replaces a float."""
    before = getattr(each[0], name, None)
    whole = value.is_integer() and not isinstance(before, float)
    if isinstance(before, int) and not whole:
        log.warning(
            "environment.%s held an int, and is set to %g: for a count, use shape: step or round "
            "it where it is read, and otherwise make it a float",
            name,
            value,
        )
    for owner in each:
        setattr(owner, name, int(value) if whole else value)


def _layers(env: Any) -> Iterator[Any]:
    """Outermost first. Gymnasium's and PettingZoo's wrappers hold theirs under these names."""
    while env is not None:
        yield env
        own = getattr(env, "__dict__", {})
        env = next((own[key] for key in ("env", "aec_env", "_env") if key in own), None)
