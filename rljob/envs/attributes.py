"""Setting an attribute of an environment, wherever among its wrappers that is."""

import contextlib
import inspect
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AsyncVectorEnv

from rljob.envs.layers import innermost, layers, on_members
from rljob.errors import InputError, suggestion
from rljob.spec.sections.experiment import Schedule, split_targets

_ABSENT = object()
# `TimeLimit` has the first name, and Gymnasium's own vector forms the second.
TIME_LIMIT = ("_max_episode_steps", "max_episode_steps")


class _Place(NamedTuple):
    put: Callable[[float], object]
    first: Any
    """The value which it held at first."""


class Attribute:
    """One attribute of many environments or vectors. With `rounds`, an integer stays one."""

    def __init__(self, simulators: Iterable[Any], name: str, rounds: bool) -> None:
        self._places = [place for env in simulators for place in _places(env, name)]
        kind = type(self._places[0].first)
        self._is_float = issubclass(kind, float | np.floating)
        self.rounds = rounds and issubclass(kind, Integral)
        self._value: float | None = None

    def set(self, value: float) -> None:
        """A whole number is an `int`, which can index and count, unless it replaces a float."""
        if self.rounds or (value == round(value) and not self._is_float):
            value = round(value)
        if value != self._value:
            self._value = value
            for place in self._places:
                place.put(value)

    def restore(self) -> None:
        self._value = None
        for place in self._places:
            place.put(place.first)


def with_whole_points(schedules: Iterable[Schedule]) -> set[str]:
    """The attributes of those schedules. A point of 0.5 asks for fractions, even in an `int`."""
    whole = (s.target for s in schedules if all(value == round(value) for _, value in s.points))
    return set(split_targets(dict.fromkeys(whole, 0.0))[1])


def rounded_in(env: Any, names: Iterable[str]) -> tuple[str, ...]:
    """Those that hold an integer. One that it lacks is refused when it is first set."""
    found = []
    for name in sorted(names):
        with contextlib.suppress(InputError):
            found += [name] if Attribute([env], name, rounds=True).rounds else []
    return tuple(found)


def _places(env: Any, name: str) -> list[_Place]:
    """The outermost object that has the attribute, or that of each member of a vector."""
    for own in (name, *(TIME_LIMIT if name in TIME_LIMIT else ())):
        for layer in layers(env):
            # A wrapper may pass a read on to its environment, but would keep a write to itself.
            if (found := inspect.getattr_static(layer, own, _ABSENT)) is _ABSENT:
                continue
            if inspect.isfunction(found) or (isinstance(found, property) and not found.fset):
                raise InputError(f"environment.{name}: that of {type(layer).__name__} is read-only")
            return [_Place(partial(setattr, layer, own), getattr(layer, own, None))]
    if isinstance(inner := innermost(env), AsyncVectorEnv):
        return [_Place(partial(on_members, inner, _put, name), on_members(inner, _first, name)[0])]
    if members := on_members(inner, _places, name):
        return [place for places in members for place in places]
    known = (each for layer in layers(env) for each in dir(layer))
    raise InputError(
        f"environment.{name}: {type(inner).__name__} has no such attribute{suggestion(name, known)}"
    )


def _first(env: Any, name: str) -> Any:
    return _places(env, name)[0].first


def _put(env: Any, name: str, value: float) -> None:
    for place in _places(env, name):
        place.put(value)
