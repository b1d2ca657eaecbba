"""The steps of a log that an estimate rests on, with where their episodes begin and end."""

from typing import NamedTuple

import numpy as np

from rljob.data.datasets.step_file import Marks, Rows, StepFile
from rljob.errors import InputError

_CHUNK_BYTES = 2**24
# If more seem to be cut off, they have more likely ended in a way that the log does not mark.
_MOST_CUT = 0.2


class Unsupported(InputError):
    def __init__(self, why: str) -> None:
        super().__init__(f"the log cannot support an estimate: {why}")


class Steps(NamedTuple):
    """In the order of their episodes. The row after a step's has its next observation."""

    row: np.ndarray
    episode: np.ndarray
    """Counted from 0."""
    age: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    """It ends its episode before the horizon, which is the length of the longest."""
    has_outcome: np.ndarray
    propensity: np.ndarray | None

    @property
    def horizon(self) -> int:
        return int(self.age.max()) + 1

    @property
    def episodes(self) -> int:
        return int(self.episode[-1]) + 1

    @property
    def last(self) -> np.ndarray:
        return np.diff(self.episode, append=-1).astype(bool)

    def totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.episode, values)

    @property
    def is_cut(self) -> np.ndarray:
        """The log cuts its episode off after it."""
        return np.asarray(self.last & ~self.terminated & (self.age + 1 < self.horizon))

    def whole_returns(self) -> np.ndarray:
        return np.asarray(self.totals(self.reward)[~self.is_cut[self.last]])


def flags_of(file: StepFile) -> Rows:
    """All rows, without their observations and actions."""
    size, parts = max(1, _CHUNK_BYTES // file.row_bytes), []
    for start in range(0, file.rows, size):
        parts.append(file.read(np.array([start]), min(size, file.rows - start))[2:])
    return Rows(None, None, *(np.concatenate(each)[:, 0] for each in zip(*parts, strict=True)))


def steps_of(rows: Rows, marks: Marks, only_held_out: bool, notes: list[str]) -> Steps:
    """Adds what the user should know of how episodes were told apart to `notes`."""
    places = np.flatnonzero(rows.valid)
    first, never = rows.first[places], np.zeros(len(places), bool)
    gap, late = (never if each is None else each for each in (marks.gap, marks.late))
    # Episodes whose numbers begin anywhere are numbered by something else than their steps.
    is_fragment = np.r_[False, gap[:-1]][first]
    is_fragment |= late[first] & (late[first & ~np.r_[False, gap[:-1]]].mean() < 0.5)
    episode = np.cumsum(first) - 1
    is_wanted = (np.bincount(episode, ~rows.held_out[places]) == 0) | (not only_held_out)
    if fragments := np.sum(is_fragment & is_wanted):
        notes.append(f"{fragments:,} pieces of episodes lack their beginning, and are left out.")
    kept = (is_wanted & ~is_fragment)[episode]
    places, first, index = places[kept], first[kept], np.arange(kept.sum())
    steps = Steps(
        places,
        np.cumsum(first) - 1,
        index - np.maximum.accumulate(index * first),
        *(rows.reward[places + 1], rows.terminated[places], rows.has_outcome[places]),
        None if marks.propensity is None else marks.propensity[kept],
    )
    return _with_endings(steps, gap[kept], notes) if len(places) else steps


def _with_endings(steps: Steps, gap: np.ndarray, notes: list[str]) -> Steps:
    is_open, terminated = steps.is_cut & ~gap, steps.terminated
    if not terminated.any():
        terminated = is_open
    elif is_open.sum() > _MOST_CUT * steps.episodes:
        raise Unsupported(
            f"{is_open.sum():,} of its {steps.episodes:,} episodes neither terminate nor are as "
            "long as the longest: set terminated at the last step of each one that is over"
        )
    # An end at the horizon is a time limit by any name, and says nothing of what would follow.
    at_limit = terminated & (steps.age + 1 == steps.horizon)
    has_outcome = (steps.has_outcome | terminated) & ~at_limit
    steps = steps._replace(terminated=terminated & ~at_limit, has_outcome=has_outcome)
    if cut := steps.is_cut.sum():
        notes.append(
            f"{cut:,} episodes are cut off. Fitted values stand in for their rest, and the log's "
            "own return leaves them out."
        )
    return steps
