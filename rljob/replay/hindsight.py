"""Hindsight replay (Andrychowicz et al. 2017), with their strategy `future`."""

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Dict

from rljob.data.unroll import Unroll
from rljob.envs.goals import Judge
from rljob.errors import InputError
from rljob.replay.store import MISSING, Store

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"

_FIRST_REACH, _LONGEST_REACH = 16, 1024


def check_space(own: Space, connected: Space) -> None:
    """Takes the observation's space before and after the connectors."""
    for space, whose in ((own, "an observation"), (connected, "connectors that leave a Dict")):
        if not (isinstance(space, Dict) and {ACHIEVED, DESIRED} <= space.spaces.keys()):
            raise InputError(f"hindsight needs {whose} with the keys {ACHIEVED} and {DESIRED}")
    assert isinstance(own, Dict)
    assert isinstance(connected, Dict)
    if len({each[key].shape for each in (own, connected) for key in (ACHIEVED, DESIRED)}) > 1:
        raise InputError(f"hindsight needs {ACHIEVED} and {DESIRED} in one shape, and not stacked")


class Hindsight:
    """Gives a `share` of sampled items a goal that their episode achieved later."""

    def __init__(self, share: float, reward: Judge, terminates: Judge | None) -> None:
        self._share, self._reward, self._terminates = share, reward, terminates
        self._reach = _FIRST_REACH
        """How far ahead it looks for an episode's end. It grows as longer episodes are met."""
        self._is_checked = False

    def relabel(
        self, store: Store, keys: np.ndarray, items: Unroll, random: np.random.Generator
    ) -> None:
        """Changes the `items`, which were gathered from those keys."""
        if not self._is_checked:
            self._check(items)
        lanes = np.flatnonzero(random.random(len(keys)) < self._share)
        if not len(lanes):
            return
        goals = store.observation(ACHIEVED, self._later(store, keys[lanes], random))
        items.observation[DESIRED][:, lanes] = goals
        achieved = items.observation[ACHIEVED][1, lanes]
        items.previous_reward[1, lanes] = self._reward(achieved, goals)
        if self._terminates:
            items.terminated[0, lanes] = self._terminates(achieved, goals)
        # The later steps were taken for another goal, so an n-step return ends after the first.
        items.valid[1:, lanes] = False

    def _check(self, items: Unroll) -> None:
        """With the goals that they had, the items must get the rewards that they had."""
        self._is_checked, goals = True, items.observation
        judged = self._reward(goals[ACHIEVED][1], goals[DESIRED][1])
        # A distance may round to the other side of a threshold.
        if (differs := ~np.isclose(judged, items.reward[0], 1e-3, 1e-4)).mean() > 0.05:
            place = differs.argmax()
            raise InputError(
                f"hindsight computes a reward of {judged[place]:.4g} for a step that earned "
                f"{items.reward[0, place]:.4g}: take away any wrapper or connector that changes "
                "rewards or goals, or name a function that agrees with them in hindsight.reward"
            )

    def _later(self, store: Store, keys: np.ndarray, random: np.random.Generator) -> np.ndarray:
        while True:
            ahead = store.walk(keys, 0, self._reach)[1:]
            is_over = (ahead == MISSING) | store.begins_episode(ahead)
            counts = np.where(is_over.any(0), is_over.argmax(0), self._reach)
            if counts.max() < self._reach or self._reach >= _LONGEST_REACH:
                return np.asarray(ahead[random.integers(counts.clip(min=1)), np.arange(len(keys))])
            self._reach *= 2
