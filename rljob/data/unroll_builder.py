"""Writing a policy's rows into time-major arrays, and cutting unrolls from those."""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import optree

from rljob.connectors import Inputs, Outputs
from rljob.data.unroll import Unroll, last_stack
from rljob.data.unroll_spec import UnrollSpec
from rljob.spaces import Tree
from rljob.spaces.packing import Packing

Times = int | np.ndarray
"""The number of a row within the unroll, or one for each of some lanes."""
Chosen = slice | np.ndarray
"""Some of the lanes."""
ALL = slice(None)


class Row(NamedTuple):
    """What the lanes see at one time, and what they choose then. Arrays are [B, ...]."""

    observation: Tree
    """After the connectors. A part that stacks frames has only its newest."""
    action_mask: Any
    first: Any
    valid: Any
    reward: Any
    terminated: Any
    """Like the reward, it is that of the step which led here."""
    action: Tree
    overridden: Any
    extras: dict[str, Any]
    notes: Any
    """Whatever else the writer wants back with the unroll."""


class UnrollBuilder:
    """Copies `row`, whose arrays never move, to the place of its time.

    Lanes that are written apart may run ahead of the unroll's end. Those rows begin the next one.
    """

    def __init__(self, unroll_spec: UnrollSpec, notes: Any = None) -> None:
        example, self._steps = unroll_spec.example, unroll_spec.steps
        one = Unroll(*optree.tree_map(itemgetter(0), example))
        blank = Row(
            *(one.observation, one.action_mask, one.first, one.valid, np.zeros(unroll_spec.lanes)),
            *(one.terminated, one.previous_action, one.overridden, one.extras, notes),
        )
        leaves, self._structure = optree.tree_flatten(blank)
        self._depths: list[int] = optree.tree_leaves(unroll_spec.depths)
        apart = unroll_spec.observations_apart
        self._newest = [np.zeros(leaf.shape, leaf.dtype) for leaf in leaves[:apart]]
        self._packing = Packing(leaves[apart:])
        [self._block], packed = self._packing.rows(1)
        self.row: Row = self._structure.unflatten([*self._newest, *(each[0] for each in packed)])
        self._blocks, self._packed = self._packing.rows(self._steps + 1)
        self._carried = [
            np.zeros((depth, *frame.shape), frame.dtype)
            for depth, frame in zip(self._depths, self._newest, strict=False)
        ]
        self._frames: list[np.ndarray] = []
        self._copies: list[tuple[np.ndarray, np.ndarray]] = []
        self._states = {0: self._no_state(example.state)}
        """By the unroll whose first row has it, from the current one on."""
        self._actions = [np.zeros_like(leaf) for leaf in optree.tree_leaves(self.row.action)]
        """Those before the first row."""
        self._has_gaps, self._is_first = False, True

    def begin(self) -> None:
        """Frames get their memory only now, when that of the last unroll may be free again."""
        if self._frames:
            return
        for depth, carried in zip(self._depths, self._carried, strict=False):
            frames = np.zeros((len(self._blocks) + depth - 1, *carried.shape[1:]), carried.dtype)
            frames[: len(carried)] = carried
            self._frames.append(frames)
        self._point()

    def put_inputs(self, inputs: Inputs, terminated: np.ndarray, lanes: Chosen = ALL) -> None:
        row, leaves = self.row, optree.tree_leaves(inputs.observation)
        frames = optree.tree_leaves(row.observation)
        for frame, depth, leaf in zip(frames, self._depths, leaves, strict=True):
            frame[lanes] = leaf[:, -1] if depth > 1 else leaf
        if inputs.action_mask is not None:
            row.action_mask[lanes] = inputs.action_mask
        row.first[lanes], row.valid[lanes] = inputs.first, inputs.valid
        row.reward[lanes], row.terminated[lanes] = inputs.reward, terminated

    def put_outputs(self, outputs: Outputs, lanes: Chosen = ALL) -> None:
        actions = map(optree.tree_leaves, (self.row.action, outputs.action))
        for own, leaf in zip(*actions, strict=True):
            own[lanes] = leaf
        for name, values in outputs.extras.items():
            self.row.extras[name][lanes] = values

    def write(self, time: int) -> None:
        for rows, now in self._copies:
            rows[time] = now

    def write_lanes(self, times: np.ndarray, lanes: np.ndarray) -> None:
        """A place that no lane is written to stands for an absent agent."""
        self._has_gaps = True
        while times.max() >= len(self._blocks):
            self._grow()
        for rows, now in zip(*map(optree.tree_leaves, (self._rows, self.row)), strict=True):
            rows[times, lanes] = now[lanes]

    def write_state(self, times: Times, lanes: Chosen, state: Any) -> None:
        """Keeps the recurrent states of the rows that begin an unroll."""
        if state is None:
            return
        lanes = np.arange(len(self.row.first))[lanes]
        unrolls, rest = np.divmod(np.broadcast_to(times, lanes.shape), self._steps)
        for unroll in set(unrolls[rest == 0].tolist()):
            rows = (unrolls == unroll) & (rest == 0)
            kept = self._states.setdefault(unroll, self._no_state(self._states[0]))
            for own, leaf in zip(*map(optree.tree_leaves, (kept, state)), strict=True):
                own[0, lanes[rows]] = leaf[rows]

    def override(self, times: Times, lanes: np.ndarray, executed: Tree) -> None:
        """Takes the actions that were executed instead of those in rows that have been written."""
        self._rows.overridden[times, lanes] = True
        for rows, leaf in zip(*map(optree.tree_leaves, (self._rows.action, executed)), strict=True):
            rows[times, lanes] = leaf

    def end_episodes(self, times: np.ndarray, lanes: np.ndarray) -> None:
        """Makes rows that have been written their episodes' last."""
        self._rows.valid[times, lanes] = False

    def take(self) -> tuple[Unroll, Any]:
        """The unroll, which is the caller's to keep, and the notes [T+1, B, ...] of its rows."""
        steps = self._steps
        packed = [leaf[: steps + 1].copy() for leaf in self._packed]
        frames = [f[: steps + depth] for f, depth in zip(self._frames, self._depths, strict=False)]
        rows: Row = self._structure.unflatten(frames + packed)
        self._carry_frames(rows.first)
        state = self._states.pop(0)
        self._states = {unroll - 1: each for unroll, each in self._states.items()}
        self._states.setdefault(0, self._no_state(state))
        self._blocks[:-steps] = self._blocks[steps:]
        if self._has_gaps:
            self._blocks[-steps:] = 0
        return self._unroll_of(rows, ALL, state), rows.notes

    def cut(self, lanes: np.ndarray) -> Unroll:
        """The unroll of those lanes alone, which then begin their next. The others go on."""
        steps = self._steps
        packed = [leaf[: steps + 1, lanes] for leaf in self._packed]
        pairs = list(zip(self._frames, self._depths, strict=False))
        frames = [own[: steps + depth, lanes] for own, depth in pairs]
        rows: Row = self._structure.unflatten(frames + packed)
        for leaf in self._packed + self._frames:
            leaf[:-steps, lanes], leaf[-steps:, lanes] = leaf[steps:, lanes], 0
        for (own, depth), taken in zip(pairs, frames, strict=True):
            taken[: depth - 1, rows.first[0]] = taken[depth - 1, rows.first[0]]
            own[:depth, lanes] = last_stack(taken, rows.first, depth)
        state = optree.tree_map(lambda leaf: leaf[:, lanes], self._states[0])
        for unroll in range(max(self._states) + 1 if state is not None else 0):
            kept = self._states.setdefault(unroll, self._no_state(self._states[0]))
            later = self._states.get(unroll + 1, self._no_state(kept))
            for own, leaf in zip(*map(optree.tree_leaves, (kept, later)), strict=True):
                own[0, lanes] = leaf[0, lanes]
        return self._unroll_of(rows, lanes, state)

    def _unroll_of(self, rows: Row, lanes: Chosen, state: Any) -> Unroll:
        for actions, before in zip(optree.tree_leaves(rows.action), self._actions, strict=True):
            actions[1:], actions[0] = actions[:-1], before[lanes]
            before[lanes] = actions[-1]
        with np.errstate(over="ignore", under="ignore"):
            reward = rows.reward.astype(np.float32)
        extras = {name: leaf[:-1] for name, leaf in rows.extras.items()}
        return Unroll(
            *(rows.observation, rows.action_mask, rows.first, rows.valid, rows.action, reward),
            *(rows.terminated[1:], rows.overridden[:-1], extras, state),
        )

    def _carry_frames(self, first: np.ndarray) -> None:
        self._carried = []
        for frames, depth in zip(self._frames, self._depths, strict=False):
            begins, end = first[0] | self._is_first, self._steps + depth
            frames[: depth - 1, begins] = frames[depth - 1, begins]
            stack = last_stack(frames[:end], first, depth)
            self._carried.append(np.concatenate([stack, frames[end:]]))
        self._is_first = False
        if self._frames:
            self._frames, self._copies = [], []
            del self._rows

    def _grow(self) -> None:
        added, blocks = len(self._blocks), self._blocks
        self._blocks, self._packed = self._packing.rows(2 * added)
        self._blocks[:added] = blocks
        self._frames = [np.concatenate([f, np.zeros_like(f[:added])]) for f in self._frames]
        self._point()

    def _point(self) -> None:
        frames = [f[depth - 1 :] for f, depth in zip(self._frames, self._depths, strict=False)]
        self._rows: Row = self._structure.unflatten(frames + self._packed)
        self._copies = [(self._blocks, self._block), *zip(frames, self._newest, strict=True)]

    @staticmethod
    def _no_state(like: Any) -> Any:
        return like if like is None else optree.tree_map(lambda a: np.zeros(a.shape, a.dtype), like)
