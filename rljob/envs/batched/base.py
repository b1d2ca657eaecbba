"""Many environments as one, with next-step autoreset.

A policy sees its agents in all environments as the lanes of one batch: with A agents, lane
`e * A + a` is agent `a` of environment `e`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import optree
from gymnasium import Space

from rljob import spaces
from rljob.envs.attributes import Attribute
from rljob.envs.normalizers import Raw
from rljob.envs.results import one_number, wrong_result
from rljob.errors import TrainingError
from rljob.spaces import Tree

EXECUTED_ACTION = "executed_action"


class _Agents(NamedTuple):
    agents: list[str]
    observation_space: Space
    action_space: Space


class Group(_Agents):
    """The agents of one policy."""

    raw = Raw()

    def with_raw_rewards(self) -> "Group":
        """But for a policy that takes no raw inputs, whose wrappers stay as they are."""
        group = Group(*self)
        group.raw = self.raw._replace(rewards=self.raw.observations)
        return group

    def to_json(self) -> list[Any]:
        return [self.agents, *map(spaces.to_json, self[1:]), self.raw]

    @classmethod
    def from_json(cls, plain: Sequence[Any]) -> "Group":
        group = cls(plain[0], *map(spaces.from_json, plain[1:3]))
        group.raw = Raw(*plain[3])
        return group


class Step(NamedTuple):
    """What a policy's lanes see after a step. Each array has one entry per lane.

    Nobody writes to the arrays afterwards, so a batch may give the same flags again.
    """

    observation: Tree
    reward: np.ndarray
    terminated: np.ndarray
    first: np.ndarray
    """The observation begins an episode."""
    valid: np.ndarray
    """The lane acts next. It does not after an episode's last observation, or while absent."""
    executed: Mapping[int, Any]
    """The actions that were taken in place of those sent, by lane."""
    info: Callable[[int], Mapping[str, Any]]
    lanes: np.ndarray | None = None
    """Where agents take turns, the lanes that the entries are for."""
    earned: np.ndarray | None = None
    """What counts towards a return, if a wrapper has normalised `reward`."""


class EnvBatch(ABC):
    is_paced = False
    """Its steps are as `PacedBatch` describes them."""

    def __init__(self, name: str, groups: Mapping[str, Group], count: int) -> None:
        self.name = name
        self.groups = groups
        self.count = count
        self.ended = np.zeros(count, bool)
        """The environments whose episode ended at the last step."""
        self.due: np.ndarray | None = None
        """Where agents take turns, the environments that the next step advances. Write into it."""
        self.lost: list[int] = []
        """The environments that failed in the last step, whose episodes do not count."""
        self.left_early = False
        """A game has gone on after an agent's last step, whose later rewards would be lost."""
        self.dropped_rewards = False
        """A game has rewarded an agent after its last step."""
        self.normalizers: list[Any] = []
        """The environments or vectors with wrappers that keep running statistics."""
        self._simulators: Sequence[Any] = ()
        """Each environment or vector, inside its wrappers."""
        self.rounded: Collection[str] = ()
        """The attributes whose values are rounded, if they hold an integer."""
        self._attributes: dict[str, Attribute] = {}
        self._stackers = {
            policy: spaces.stacker(group.observation_space, "observation")
            for policy, group in groups.items()
        }
        self._action_checkers = {
            policy: spaces.Checker(group.action_space, EXECUTED_ACTION)
            for policy, group in groups.items()
        }

    @abstractmethod
    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]: ...

    @abstractmethod
    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        """Takes each policy's actions, as a batch or as a list with one per lane."""

    def close(self) -> None:
        for env in self._simulators:
            env.close()

    def lanes_of(self, policy: str) -> int:
        return self.count * len(self.groups[policy].agents)

    def set_attributes(self, values: Mapping[str, float]) -> None:
        """Sets them in every environment, where they differ from the values that were set last."""
        for name, value in values.items():
            if name not in self._attributes:
                self._attributes[name] = Attribute(self._simulators, name, name in self.rounded)
            self._attributes[name].set(value)

    def restore_attributes(self) -> None:
        """Gives those that have been set the values that they had before."""
        for attribute in self._attributes.values():
            attribute.restore()

    def keep_on_device(self) -> bool:
        """From its next reset, it gives observations as tensors on a GPU. False if it cannot."""
        return False

    def for_evaluation(self) -> "EnvBatch":
        """The same environments, which then give arrays, with one lane for each agent."""
        return self

    def _blamed(self, function: Callable[..., Tree], *args: Any) -> Tree:
        """Calls it, and lays a value that does not fit its space at this environment's door."""
        try:
            return function(*args)
        except ValueError as error:
            raise TrainingError(f"{self.name}: {error}") from None

    def _columns(self, results: Sequence[Any], fields: tuple[str, ...]) -> list[tuple[Any, ...]]:
        """What `reset` or `step` returned in each environment, field by field."""
        if _all_are(results, (tuple, list)) and set(map(len, results)) == {len(fields)}:
            columns = list(zip(*results, strict=True))
            if _all_are(columns[-1], (dict, Mapping)):
                return columns
        raise wrong_result(self.name, fields, "with a dict as info")

    def _numbers(self, what: str, values: Any, dtype: type, lanes: int) -> np.ndarray:
        """One number for each lane."""
        try:
            return np.array(values, dtype).reshape(lanes)
        except (ValueError, TypeError):
            if not np.iterable(values) or len(list(values)) != lanes:
                raise TrainingError(
                    f"{self.name}: {what} is {values!r:.60}, which is not a batch of {lanes}"
                ) from None
        return np.array([one_number(self.name, what, value, dtype) for value in values], dtype)

    def _copy(self, policy: str, actions: Tree) -> Tree:
        """The actions as they are sent, since an environment may write to its own."""
        if type(actions) is np.ndarray:
            return actions.copy()
        if isinstance(actions, list):
            return spaces.stack(self.groups[policy].action_space, actions)
        return optree.tree_map(np.ndarray.copy, actions)

    def _executed_in(
        self, policy: str, sent: Tree, infos: Iterable[Mapping[str, Any]], first: Any
    ) -> dict[int, Any]:
        """`_overrides`, from each lane's info. None is no report, and nor is one at a reset."""
        reports = {
            lane: info[EXECUTED_ACTION]
            for lane, info in enumerate(infos)
            if info.get(EXECUTED_ACTION) is not None and not first[lane]
        }
        if not reports:
            return {}
        space = self.groups[policy].action_space
        taken = self._blamed(spaces.stack, space, list(reports.values()), EXECUTED_ACTION)
        return self._overrides(policy, sent, np.array(list(reports)), taken)

    def _overrides(self, policy: str, sent: Tree, lanes: np.ndarray, taken: Tree) -> dict[int, Any]:
        """The reported actions that differ from those sent.

        An environment that reports every action would otherwise leave no policy gradient at all.
        """
        self._blamed(self._action_checkers[policy], taken)
        differs = np.zeros(len(lanes), bool)
        for old, new in zip(optree.tree_leaves(sent), optree.tree_leaves(taken), strict=True):
            differs |= (old[lanes] != new).any(axis=tuple(range(1, new.ndim)))
        others = optree.tree_map(lambda leaf: leaf[differs], taken)
        each = spaces.unstack(self.groups[policy].action_space, others)
        return dict(zip(lanes[differs].tolist(), each, strict=True))

    def _check_reward(self, reward: np.ndarray) -> np.ndarray:
        if not spaces.is_finite(reward):
            raise TrainingError(f"{self.name}: the reward is {reward[~np.isfinite(reward)][0]}")
        return reward


def _all_are(values: Sequence[Any], kinds: Any) -> bool:
    """Runs no Python for each value."""
    return all(map(issubclass, set(map(type, values)), repeat(kinds)))


def seeds(sequence: np.random.SeedSequence, count: int) -> list[int]:
    """Small enough for a simulator that adds an index to a 32-bit signed seed."""
    return list((sequence.generate_state(count) >> 2).tolist())


def as_list(space: Space, actions: Tree) -> list[Any]:
    return actions if isinstance(actions, list) else spaces.unstack(space, actions)
