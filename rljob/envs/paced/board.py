"""Simulators' latest actions and answers, as one row of bytes for each, which travels whole."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import optree

from rljob import spaces
from rljob.envs.batched.base import EnvBatch, Group, Step
from rljob.envs.paced.link import Notes
from rljob.envs.results import cells, one_number
from rljob.spaces import Tree
from rljob.spaces.packing import Packing

_EVERY = slice(None)
ALL_OF_INFO = "*"
"""Among `info_keys`, it stands for all that a trace shows."""


class _Answer(NamedTuple):
    """One policy's. Arrays are [simulators, agents, ...]."""

    observation: Tree
    reward: Any
    earned: Any
    terminated: Any
    first: Any
    valid: Any
    present: Any
    """The agent has a row in this answer. Where agents take turns, not all do."""
    executed: Tree
    overridden: Any


class _Ending(NamedTuple):
    """Arrays are [simulators]. `EnvBatch` explains them."""

    ended: Any
    left_early: Any
    dropped_rewards: Any


class Board:
    """Text, and the values of `info_keys`, travel as notes beside the rows."""

    def __init__(self, groups: Mapping[str, Group], count: int, info_keys: Sequence[str]) -> None:
        self._groups, self._keys = groups, info_keys
        blanks = {name: _blank(group) for name, group in groups.items()}
        no = np.zeros((), bool)
        self.answer_rows, (self.answers, self.endings) = _rows((blanks, _Ending(no, no, no)), count)
        self.action_rows, self.actions = _rows({n: b.executed for n, b in blanks.items()}, count)
        self._seen = {n: optree.tree_flatten(own.observation) for n, own in self.answers.items()}
        self._infos: list[dict[str, Any]] = [{} for _ in range(count)]

    def put_actions(self, policy: str, lanes: np.ndarray, actions: Tree) -> None:
        places = np.divmod(lanes, len(self._groups[policy].agents))
        for own, leaf in zip(
            *map(optree.tree_leaves, (self.actions[policy], actions)), strict=True
        ):
            own[places] = leaf

    def actions_of(self, index: int, takes_turns: bool) -> dict[str, Tree]:
        """As a batch of that one simulator takes them."""
        actions = {}
        for name, own in self.actions.items():
            answer, agents = self.answers[name], _EVERY
            if takes_turns and not (agents := answer.present[index] & answer.valid[index]).any():
                continue
            actions[name] = _picked(own, (index, agents))
        return actions

    def put_answer(self, index: int, envs: EnvBatch, steps: Mapping[str, Step]) -> Notes:
        """Takes what a batch of one gave. The notes are for the other end's `put_notes`."""
        notes: Notes = {}
        for name, own in self.answers.items():
            own.present[index] = False
            if step := steps.get(name):
                self._put_step(name, index, step, notes)
        ended, left_early, dropped_rewards = self.endings
        ended[index], left_early[index] = envs.ended[0], envs.left_early
        dropped_rewards[index] = envs.dropped_rewards
        return notes

    def put_notes(self, index: int, notes: Notes) -> None:
        self._infos[index] = notes.get("infos", {})
        for name, place, texts in notes.get("texts", ()):
            self._seen[name][0][place][index] = texts

    def steps_of(self, simulators: np.ndarray) -> dict[str, Step]:
        """The latest answers of those, as their lanes' steps."""
        found = (self._step(name, simulators) for name in self.answers)
        return {name: step for name, step in zip(self.answers, found, strict=True) if step}

    def _put_step(self, name: str, index: int, step: Step, notes: Notes) -> None:
        own = self.answers[name]
        at = index, _EVERY if step.lanes is None else step.lanes
        seen = zip(self._seen[name][0], optree.tree_leaves(step.observation), strict=True)
        for place, (leaves, leaf) in enumerate(seen):
            leaves[at] = leaf
            if leaves.dtype == object:
                notes.setdefault("texts", []).append((name, place, leaves[index].tolist()))
        own.reward[at], own.terminated[at] = step.reward, step.terminated
        own.earned[at] = step.reward if step.earned is None else step.earned
        own.first[at], own.valid[at] = step.first, step.valid
        own.present[at], own.overridden[index] = True, False
        if step.executed or self._keys:
            self._put_reports(name, index, step, notes)

    def _put_reports(self, name: str, index: int, step: Step, notes: Notes) -> None:
        own, group = self.answers[name], self._groups[name]
        agents = range(len(group.agents)) if step.lanes is None else step.lanes.tolist()
        for row, action in step.executed.items():
            at, taken = (index, agents[row]), spaces.stack(group.action_space, [action])
            own.overridden[at] = True
            for leaves, leaf in zip(*map(optree.tree_leaves, (own.executed, taken)), strict=True):
                leaves[at] = leaf[0]
        for row, agent in enumerate(agents if self._keys else ()):
            info = step.info(row)
            rest = cells(info) if ALL_OF_INFO in self._keys else {}
            notes.setdefault("infos", {})[f"{name}/{agent}"] = rest | {
                key: one_number("infoMetrics", f"info[{key!r}]", info[key])
                for key in self._keys
                if key in info
            }

    def _step(self, name: str, simulators: np.ndarray) -> Step | None:
        own, group = self.answers[name], self._groups[name]
        rows, agents = own.present[simulators].nonzero()
        if not len(rows):
            return None
        at = (owners := simulators[rows]), agents
        leaves, structure = self._seen[name]
        executed = {}
        if (overridden := own.overridden[at]).any():
            taken = _picked(own.executed, (owners[overridden], agents[overridden]))
            each = spaces.unstack(group.action_space, taken)
            executed = dict(zip(np.flatnonzero(overridden).tolist(), each, strict=True))
        return Step(
            structure.unflatten([leaf[at] for leaf in leaves]),
            *(own.reward[at], own.terminated[at], own.first[at], own.valid[at], executed),
            info=lambda row: self._infos[owners[row]][f"{name}/{agents[row]}"],
            lanes=owners * len(group.agents) + agents,
            earned=own.earned[at],
        )


def _blank(group: Group) -> _Answer:
    agents = len(group.agents)
    numbers, flags = np.zeros(agents), np.zeros(agents, bool)
    observation, action = (spaces.zeros(space, agents) for space in group[1:])
    return _Answer(observation, numbers, numbers, flags, flags, flags, flags, action, flags)


def _rows(examples: Any, count: int) -> tuple[list[memoryview], Any]:
    """That many rows, and the examples' arrays [count, ...] across them."""
    leaves, structure = optree.tree_flatten(examples)
    blocks, views = Packing([leaf for leaf in leaves if leaf.dtype != object]).rows(count)
    packed = iter(views)
    arrays = [np.repeat(e[None], count, 0) if e.dtype == object else next(packed) for e in leaves]
    return [block.data for block in blocks], structure.unflatten(arrays)


def _picked(arrays: Tree, places: Any) -> Tree:
    if type(arrays) is np.ndarray:
        return arrays[places].copy()
    return optree.tree_map(lambda leaf: leaf[places].copy(), arrays)
