"""Games whose agents take turns. Only an agent that is to move goes through its network.

Each lane fills its own rows of the unroll one after another, so lanes differ in how far they are.
"""

from collections.abc import Collection, Iterator
from functools import partial
from operator import itemgetter

import numpy as np
import optree

from rljob import spaces
from rljob.connectors import Inputs
from rljob.data.unroll_builder import UnrollBuilder
from rljob.data.unroll_spec import UnrollSpec
from rljob.envs.batched.base import EnvBatch, Step
from rljob.errors import TrainingError
from rljob.policies.acting.memories import Past, connect_apart, remember_apart
from rljob.rollout.acts import Act
from rljob.rollout.recording.lanes import Lanes, inputs_of, require_finite
from rljob.spaces import Tree

MOST_MOVES_AHEAD = 8192


class TurnLanes(Lanes):
    def __init__(self, act: Act, unroll_spec: UnrollSpec | None, count: int) -> None:
        self._act, self._policy, self._pipeline = act, act.policy, act.policy.agent_pipeline
        self._pasts = np.array([Past() for _ in range(count)])
        self.builder = UnrollBuilder(unroll_spec) if unroll_spec else None
        self.ends = np.zeros(count, np.int64)
        """The time of each lane's next row."""
        self.open = np.zeros(count, bool)
        """The lane is in an episode."""
        self._moving: tuple[Inputs, np.ndarray] | None = None

    def see(self, step: Step) -> None:
        lanes, builder = step.lanes, self.builder
        assert lanes is not None
        if step.executed:
            self._override(lanes[list(step.executed)], list(step.executed.values()))
        inputs = connect_apart(self._pipeline, self._pasts[lanes], inputs_of(step), bool(builder))
        if builder:
            builder.put_inputs(inputs, step.terminated, lanes)
            builder.write_lanes(self.ends[lanes], lanes)
            builder.write_state(self.ends[lanes], lanes, inputs.state)
        self.ends[lanes] += 1
        self.open[lanes] = step.valid
        if len(rows := np.flatnonzero(step.valid)) == len(lanes):
            self._moving = inputs, lanes
        elif len(rows):
            self._moving = optree.tree_map(itemgetter(rows), (inputs, lanes))

    def ask(self) -> None:
        if self._moving:
            self._pending = self._act(*self._moving)

    def answer(self) -> Tree:
        """None if no agent of this policy is to move."""
        if self._moving is None:
            return None
        (inputs, lanes), outputs, self._moving = self._moving, self._pending(), None
        require_finite(self._policy, inputs.observation, outputs.action)
        remember_apart(self._pipeline, self._pasts[lanes], outputs)
        if self.builder:
            self.builder.put_outputs(outputs, lanes)
            self.builder.write_lanes(self.ends[lanes] - 1, lanes)
        return self._policy.action_pipeline(outputs.action)

    def _override(self, lanes: np.ndarray, actions: list[Tree]) -> None:
        for past, action in zip(self._pasts[lanes], actions, strict=True):
            past.override(partial(self._policy.with_executed, executed={0: action}))
        if self.builder:
            taken = spaces.stack(self._policy.group.action_space, actions)
            executed = self._policy.action_pipeline.invert(taken)
            self.builder.override(self.ends[lanes] - 1, lanes, executed)


def turns(
    envs: EnvBatch, policies: Collection[TurnLanes], last: int, playing: np.ndarray | None = None
) -> Iterator[None]:
    """Chooses the games of each step, until every lane has its rows up to `last`.

    That row then becomes the first.
    """
    assert envs.due is not None
    while True:
        due = unfinished(envs, policies, last)
        envs.due[:] = due if playing is None else due & playing
        if not envs.due.any():
            break
        yield
    for lanes in policies:
        np.maximum(lanes.ends - last, 1, out=lanes.ends)


def unfinished(envs: EnvBatch, policies: Collection[TurnLanes], last: int) -> np.ndarray:
    """The games with a lane that lacks a row up to `last`. Call it after each step.

    A game is played one row further for an agent that has yet to appear, and no more.
    """
    each = [lanes.ends.reshape(envs.count, -1) for lanes in policies]
    if len(each) == each[0].shape[1] == 1:
        return each[0][:, 0] <= last
    furthest = np.concatenate(each, axis=1).max(axis=1, keepdims=True)
    # A game's lanes start the next one together, so none gets ever further ahead.
    for own in each:
        own[envs.ended] = furthest[envs.ended]
    ends = np.concatenate(each, axis=1)
    is_open = np.concatenate([p.open.reshape(envs.count, -1) for p in policies], axis=1)
    due: np.ndarray = ((ends <= last) & (is_open | (furthest <= last + 1))).any(axis=1)
    if furthest.max() - last > MOST_MOVES_AHEAD and due.any():
        raise TrainingError(
            f"{envs.name}: an agent has made {MOST_MOVES_AHEAD} more moves than another "
            "in one game: end the episode of the one that waits"
        )
    return due
