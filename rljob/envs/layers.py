"""Reaching an environment's wrappers, and the members of a vector in whatever process they run."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv

from rljob.errors import InputError

T = TypeVar("T")

_OPEN, _APPLY = "_rljob_open", "_rljob_apply"


def layers(env: Any) -> Iterator[Any]:
    """Outermost first. Gymnasium's and PettingZoo's wrappers hold theirs under these names."""
    # A simulator's helper may point back at it under one of them.
    seen = set()
    while env is not None and id(env) not in seen:
        seen.add(id(env))
        yield env
        own = getattr(env, "__dict__", {})
        env = next((own[key] for key in ("env", "aec_env", "_env") if key in own), None)


def innermost(env: Any) -> Any:
    *_, last = layers(env)
    return last


def on_members(vector: Any, function: Callable[..., T], *args: Any) -> list[T]:
    """Calls `function` with each member of an unwrapped vector. Anything else has none."""
    if not isinstance(vector, AsyncVectorEnv):
        members = getattr(vector, "envs", None)
        return [function(each, *args) for each in members] if isinstance(members, list) else []
    if _OPEN not in vars(vector):
        vector.set_attr(_OPEN, _open_worker)
        setattr(vector, _OPEN, vector.call(_OPEN))
    results = list(vector.call(_APPLY, function, *args))
    if refusal := next((each for each in results if isinstance(each, InputError)), None):
        raise refusal
    return results


def _open_worker() -> None:
    """Gymnasium calls only methods in a worker, and only on the outermost layer that has one."""
    setattr(gym.Env, _APPLY, _apply)


def _apply(member: Any, function: Callable[..., Any], *args: Any) -> Any:
    # An exception would end the worker.
    try:
        return function(member, *args)
    except InputError as error:
        return error
