"""The best and the worst episode of an evaluation, step by step, as CSV."""

import csv
import functools
import io
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np
import optree

from rljob import spaces
from rljob._redaction.output import redact
from rljob.envs.batched.base import EnvBatch, Step, as_list
from rljob.envs.games.base import detached
from rljob.envs.results import MOST_ELEMENTS, cells
from rljob.spaces import Tree
from rljob.storage.outputs import inert

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 10_000, 1000, 2**23

_Row = dict[str, Any]


class _Episode:
    def __init__(self) -> None:
        self.rows: list[_Row] = []
        self.latest: dict[tuple[str, int], _Row] = {}
        """Each agent's, which lacks its action and what came of that."""
        self.score, self.is_over = 0.0, False


class Tracer:
    """Stands in for a batch during one wave of an evaluation after another."""

    def __init__(self, envs: EnvBatch, judged: str) -> None:
        self._envs, self._judged = envs, judged
        self._extremes: list[_Episode] = []
        self._moving: dict[str, list[int]] = {}
        self._names = {
            policy: list(spaces.named_parts(group.observation_space, "observation"))
            for policy, group in envs.groups.items()
        }

    def __getattr__(self, name: str) -> Any:
        return getattr(self._envs, name)

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        self._episodes = [_Episode() for _ in range(self._envs.count)]
        return self._seen(self._envs.reset(seed))

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        for policy, given in actions.items():
            if given is not None:
                lanes, batch = given if self._envs.is_paced else (self._moving[policy], given)
                each = as_list(self._envs.groups[policy].action_space, batch)
                for lane, action in zip(lanes, each, strict=True):
                    self._latest(policy, lane)["action"] = detached(action)
        return self._seen(self._envs.step(actions))

    def end_wave(self, playing: np.ndarray) -> None:
        played = [each for each, counts in zip(self._episodes, playing, strict=True) if counts]
        ranked = sorted([*self._extremes, *played], key=lambda each: each.score)
        self._extremes = [ranked[-1], ranked[0]]

    def tables(self) -> list[str]:
        """The best, and then the worst."""
        return [_table(each.rows) for each in self._extremes]

    def _seen(self, steps: dict[str, Step]) -> dict[str, Step]:
        for policy, step in steps.items():
            lanes = np.arange(len(step.valid)) if step.lanes is None else step.lanes
            self._moving[policy] = (lanes if step.lanes is None else lanes[step.valid]).tolist()
            named = zip(self._names[policy], optree.tree_leaves(step.observation), strict=True)
            small = {name: leaf.copy() for name, leaf in named if leaf[:1].size <= MOST_ELEMENTS}
            for row, lane in enumerate(lanes.tolist()):
                self._add(policy, lane, step, row, small)
        for index in np.flatnonzero(self._envs.ended).tolist():
            if index not in self._envs.lost:
                self._episodes[index].is_over = True
        for index in self._envs.lost:
            if not self._episodes[index].is_over:
                self._episodes[index] = _Episode()
        return steps

    def _add(self, policy: str, lane: int, step: Step, row: int, seen: Mapping[str, Any]) -> None:
        episode, agent = self._place(policy, lane)
        before = episode.latest.pop((policy, agent), None)
        if episode.is_over or not (before or step.valid[row]):
            return
        if before:
            reward = float((step.reward if step.earned is None else step.earned)[row])
            episode.score += reward * (policy == self._judged)
            before["action"] = step.executed.get(row, before.get("action"))
            before |= {"reward": reward, "terminated": int(step.terminated[row])}
            if len(episode.rows) < MOST_ROWS:
                episode.rows.append(before | cells(step.info(row), "info"))
        if step.valid[row]:
            agents = self._envs.groups[policy].agents
            is_alone = len(self._envs.groups) == 1 and self._envs.lanes_of(policy) == self.count
            place: _Row = {"step": before["step"] + 1 if before else 0}
            place |= {} if is_alone else {"agent": agents[agent]}
            own = dict(zip(seen, map(itemgetter(row), seen.values()), strict=True))
            episode.latest[policy, agent] = place | own

    def _place(self, policy: str, lane: int) -> tuple[_Episode, int]:
        index, agent = divmod(int(lane), self._envs.lanes_of(policy) // self._envs.count)
        return self._episodes[index], agent

    def _latest(self, policy: str, lane: int) -> _Row:
        episode, agent = self._place(policy, lane)
        return episode.latest.get((policy, agent), {})


def _table(rows: list[_Row]) -> str:
    flat, text = [cells(row) for row in rows], io.StringIO()
    safe = functools.cache(lambda cell: inert(redact(cell)))
    names = list(dict.fromkeys(name for row in flat for name in row))[:MOST_COLUMNS]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(safe, names))
    for row in flat:
        if text.tell() < MOST_CHARACTERS:
            writer.writerow([safe(c) if isinstance(c := row.get(n), str) else c for n in names])
    return text.getvalue().encode(errors="replace").decode()
