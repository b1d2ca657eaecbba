"""Lanes of simulators that each step at their own pace."""

from operator import itemgetter

import numpy as np
import optree

from rljob.connectors import Inputs
from rljob.data.unroll_spec import UnrollSpec
from rljob.envs.batched.base import EnvBatch
from rljob.policies.acting.batching import join_inputs
from rljob.rollout.acts import Act
from rljob.rollout.recording.turns import TurnLanes
from rljob.spaces import Tree

Rows = tuple[Inputs, np.ndarray]
"""What some lanes see, and which lanes those are."""


class PacedLanes(TurnLanes):
    """A simulator that is not due is acted for only once it is, and so with the weights of then."""

    def __init__(self, act: Act, unroll_spec: UnrollSpec | None, envs: EnvBatch) -> None:
        self._envs, self._agents = envs, len(act.policy.group.agents)
        super().__init__(act, unroll_spec, envs.count * self._agents)
        self._held: list[Rows] = []

    def begin(self) -> None:
        super().begin()
        waiting, self._held = [*self._held, *filter(None, [self._moving])], []
        if waiting:
            inputs, lanes = zip(*waiting, strict=True)
            self._moving = join_inputs(inputs), np.concatenate(lanes)

    def ask(self) -> None:
        assert self._envs.due is not None
        if (rows := self._moving) and not (due := self._envs.due[rows[1] // self._agents]).all():
            self._held += filter(None, [_only(rows, ~due)])
            self._moving = _only(rows, due)
        super().ask()

    def answer(self) -> Tree:
        """The lanes that have acted and their actions, or None if none has."""
        rows = self._moving
        return rows and (rows[1], super().answer())

    def abandon(self, lanes: np.ndarray) -> None:
        """Their latest observation becomes their episode's last, as at a time limit."""
        lanes = lanes[self.open[lanes]]
        self.open[lanes] = False
        if self.builder:
            self.builder.end_episodes(self.ends[lanes] - 1, lanes)
        kept = (_only(rows, ~np.isin(rows[1], lanes)) for rows in self._held)
        self._held = list(filter(None, kept))


def _only(rows: Rows, chosen: np.ndarray) -> Rows | None:
    return optree.tree_map(itemgetter(chosen), rows) if chosen.any() else None
