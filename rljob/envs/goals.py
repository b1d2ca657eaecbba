"""The rewards and endings of a goal environment, for other goals than those that it had."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Env

from rljob._runtime.user_code.imports import import_object
from rljob._runtime.user_code.isolation import Isolation
from rljob.envs.layers import layers
from rljob.envs.make import make_one
from rljob.errors import InputError
from rljob.spec.sections.agents import Environment

Judge = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes achieved and desired goals [N, ...], and gives a number for each pair."""


def judges(environment: Environment, reward: str | None) -> tuple[Judge, Judge | None]:
    """Of the reward, and if there is one of termination. `reward` names a function to use."""
    if reward:
        return _Batched(import_object(reward)), None
    env = Isolation().call(make_one, environment)
    found = [
        next((getattr(each, name) for each in layers(env) if hasattr(type(each), name)), None)
        for name in ("compute_reward", "compute_terminated")
    ]
    if found[0] is None:
        env.close()
        raise InputError(
            f"hindsight needs the method compute_reward, which {environment.name} lacks: "
            "add it, or name a function in hindsight.reward"
        )
    terminates = _Batched(found[1]) if found[1] and _is_implemented(found[1], env) else None
    return _Batched(found[0]), terminates


def _is_implemented(method: Callable[..., Any], env: Env) -> bool:
    """A base class may have left it as a stub."""
    try:
        goal = env.observation_space["achieved_goal"].sample()  # type: ignore[index]
        return method(goal, goal, {}) is not None
    except NotImplementedError:
        return False


class _Batched:
    """Gymnasium-Robotics asks that such a function take a batch, and many take only one pair."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._takes_batches: bool | None = None

    def __call__(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        if self._takes_batches:
            return self._at_once(achieved, desired)
        each = [self._function(*pair, {}) for pair in zip(achieved, desired, strict=True)]
        singly = np.reshape(each, len(achieved))
        if self._takes_batches is None:
            try:
                self._takes_batches = np.allclose(self._at_once(achieved, desired), singly)
            except Exception:
                self._takes_batches = False
        return singly

    def _at_once(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        infos = np.full(len(achieved), {}, object)
        return np.reshape(self._function(achieved, desired, infos), len(achieved))
