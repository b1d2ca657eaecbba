"""The steps of a log that an estimate rests on, with where their episodes begin and end."""

from typing import NamedTuple

import numpy as np

from rljob.data.datasets.step_file import Rows, StepFile

_CHUNK_BYTES = 2**24


class Steps(NamedTuple):
    """In the order of their episodes. The row after a step's has its next observation."""

    row: np.ndarray
    episode: np.ndarray
    """Counted from 0."""
    age: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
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

    def whole_returns(self) -> np.ndarray:
        """Of the episodes that the log has not cut off."""
        is_whole = (self.terminated | (self.age + 1 == self.horizon))[self.last]
        return np.asarray(self.totals(self.reward)[is_whole])


def flags_of(file: StepFile) -> Rows:
    """All rows, without their observations and actions."""
    size, parts = max(1, _CHUNK_BYTES // file.row_bytes), []
    for start in range(0, file.rows, size):
        parts.append(file.read(np.array([start]), min(size, file.rows - start))[2:])
    return Rows(None, None, *(np.concatenate(each)[:, 0] for each in zip(*parts, strict=True)))


def steps_of(rows: Rows, propensities: np.ndarray | None, only_held_out: bool) -> Steps:
    places = np.flatnonzero(rows.valid)
    episode = np.cumsum(rows.first[places]) - 1
    kept = (np.bincount(episode, ~rows.held_out[places]) == 0)[episode] | (not only_held_out)
    places, first = places[kept], rows.first[places[kept]]
    index = np.arange(len(places))
    steps = Steps(
        places,
        np.cumsum(first) - 1,
        index - np.maximum.accumulate(index * first),
        *(rows.reward[places + 1], rows.terminated[places], rows.has_outcome[places]),
        None if propensities is None else propensities[kept],
    )
    if not len(places) or steps.terminated.any():
        return steps
    # Where nothing says how an episode ended, a length that most of them have is a time limit.
    if steps.horizon > 1 and np.mean(steps.age[steps.last] + 1 == steps.horizon) >= 0.5:
        return steps
    return steps._replace(terminated=steps.last, has_outcome=np.ones(len(places), bool))
