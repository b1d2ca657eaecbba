"""A dataset's episodes in a temporary file, from which any rows can be read at random.

Memory holds only the rows that are asked for, so a dataset may be as large as the disk.
"""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import optree
from gymnasium.spaces import Box

from rljob import spaces
from rljob.data.datasets.records import RecordLayout
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError
from rljob.spaces import Tree

NOTE = "dataset"
"""On saved weights, the digest of the steps that they were trained on."""
FLAG: Any = Box(0, 1, (), bool)
NUMBER = Box(-np.inf, np.inf, (), np.float64)
# A longer episode is held out in pieces, so that a log of one episode has a held-out loss too.
_HELD_OUT_STEPS = 1000


class Marks(NamedTuple):
    """What an estimate needs to know of each of a table's steps, and training does not."""

    propensity: np.ndarray | None = None
    gap: np.ndarray | None = None
    """Its episode went on, but the step after it is missing."""
    late: np.ndarray | None = None
    """Its number is not that with which episodes begin."""


class Steps(NamedTuple):
    """N steps in the order of their episodes. The last episode may go on in the next ones."""

    observation: Tree
    action: Tree
    reward: np.ndarray
    terminated: np.ndarray
    last: np.ndarray
    """The step ends its episode."""
    next_observation: Tree
    """It is read only for an episode's last step."""
    knows_next: np.ndarray
    """If not, `next_observation` is only filler."""
    marks: Marks | None = None


class Rows(NamedTuple):
    """As in an unroll, an episode's last observation has a row of its own, which is not `valid`."""

    observation: Tree
    action: Tree
    """That which was taken at this row, in the environment's units."""
    reward: Any
    """That which came with the observation."""
    terminated: Any
    """This row's step ended the episode, and not by a time limit."""
    first: Any
    valid: Any
    has_outcome: Any
    """The step was terminal, or the observation after it is known."""
    held_out: Any


class StepFile:
    def __init__(self, agent: AgentSpaces, held_out: float) -> None:
        self.spaces, self._share = agent, held_out
        seen, acted = map(spaces.as_tree, agent)
        self._layout = RecordLayout(Rows(seen, acted, NUMBER, FLAG, FLAG, FLAG, FLAG, FLAG))
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.rows = self.steps = self.episodes = self.held_out_steps = 0
        self.rewarded = self._rewarded_with_outcome = 0
        self._digest = hashlib.sha256()
        self.categories: dict[str, list[str]] = {}
        """`dataset.categories`, with those that were found in the table."""
        self.disorder: str | None = None
        """What to do about it, if most steps have lost the steps that came before them."""
        self.is_bandit = False
        """Its table was read as `dataset.bandit` says."""
        self.has_order = True
        """Some field of its table says where episodes end, or what follows what."""
        self._marks: list[Marks] = []
        self.terminations, self.total_reward = 0, 0.0
        self.row_bytes = self._layout.dtype.itemsize
        self._age, self._reward, self._pieces = 0, 0.0, 0
        """Of the episode that goes on: its steps so far, and its last reward."""

    def append(self, steps: Steps) -> None:
        count, last = len(steps.last), steps.last
        first = np.r_[self._age == 0, last[:-1]]
        index = np.arange(count)
        ages = index - np.maximum.accumulate(np.where(first, index, -self._age))
        pieces = self._pieces + np.cumsum(ages % _HELD_OUT_STEPS == 0)
        held_before = np.floor((pieces - 1) * self._share + 1e-9)
        held_out = np.floor(pieces * self._share + 1e-9) > held_before
        rows = Rows(
            observation=steps.observation,
            action=steps.action,
            reward=np.r_[self._reward, steps.reward[:-1]] * ~first,
            terminated=steps.terminated,
            first=first,
            valid=np.ones(count, bool),
            has_outcome=~last | steps.terminated | steps.knows_next,
            held_out=np.zeros(count, bool),
        )
        records = self._layout.pack(rows)
        outcome = (steps.next_observation, steps.action, steps.reward)
        ending = optree.tree_map(lambda leaf: leaf[last], outcome)
        closing = self._layout.pack(Rows(*ending, *[np.zeros(last.sum(), bool)] * 5))
        ends = np.flatnonzero(last) + 1
        raw = f"V{self.row_bytes}"  # NumPy copies bytes much faster than records.
        records = np.insert(records.view(raw), ends, closing.view(raw)).view(records.dtype)
        # Which steps are held out is a setting, and no part of the data.
        self._digest.update(records.view(np.uint8).data)
        records[(records.dtype.names or ())[-1]] = np.insert(held_out, ends, False)
        self._file.write(records.view(np.uint8).data)
        self._file.flush()

        self._age, self._reward = (0 if last[-1] else int(ages[-1]) + 1), steps.reward[-1]
        self._pieces = int(pieces[-1])
        self.rows, self.steps = self.rows + count + len(closing), self.steps + count
        self.episodes += len(closing)
        self.terminations += int(steps.terminated.sum())
        self.total_reward += float(steps.reward.sum())
        self.rewarded += int(np.count_nonzero(steps.reward))
        self._rewarded_with_outcome += int(np.count_nonzero(steps.reward[rows.has_outcome]))
        self.held_out_steps += int(held_out.sum())
        self._marks += [steps.marks] if steps.marks else []

    def marks(self) -> Marks:
        """For all steps, as far as they were read."""
        if not self._marks:
            return Marks()
        return Marks(*optree.tree_map(lambda *each: np.concatenate(each), *self._marks))

    def check_rewards(self) -> None:
        """For an algorithm that learns values."""
        if not self.rewarded:
            raise InputError("every reward in the dataset is 0, so only bc can learn from it")
        if not self._rewarded_with_outcome:
            raise InputError(
                "all rewards in the dataset are at episodes' last steps, and nothing says what "
                "came after those: add the column terminated, or next_observation"
            )

    @property
    def digest(self) -> str:
        """It follows from the steps alone, so the files may move or change their format."""
        return self._digest.hexdigest()

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "digest": self.digest}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Refuses to carry on from a checkpoint that was trained on other steps."""
        if not state or state["digest"] == self.digest:
            return
        change = f"it had {state['steps']} steps, and has {self.steps}"
        if state["steps"] == self.steps:
            change = f"its {self.steps} steps have other values, or come from other columns"
        raise InputError(
            f"the dataset has changed since the checkpoint: {change}. Put the earlier dataset "
            "back, or start a new run, which can take the weights with checkpoint.initFrom"
        )

    def read(self, starts: np.ndarray, length: int) -> Rows:
        """Arrays [length, len(starts), ...]. Beyond either end, the nearest row stands in."""
        size, file, span = self.row_bytes, self._file.fileno(), min(length, self.rows)
        inside = starts.clip(0, self.rows - span)
        data = b"".join([os.pread(file, span * size, start) for start in (inside * size).tolist()])
        records = np.frombuffer(data, self._layout.dtype).reshape(len(starts), span).T
        if span == length and (inside == starts).all():
            return Rows(*self._layout.unpack(records))
        wanted = (starts - inside + np.arange(length)[:, None]).clip(0, span - 1)
        rows: Rows = self._layout.unpack(np.take_along_axis(records, wanted, axis=0))
        rows.valid[starts + np.arange(length)[:, None] < 0] = False
        return rows

    def close(self) -> None:
        self._file.close()
