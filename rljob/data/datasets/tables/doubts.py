"""Whether a column that no field takes could hold a field that is missing, by its values.

To pass over such a column would join episodes, shuffle them, or hide their endings, in silence.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from rljob.data.datasets.tables.episodes import Order
from rljob.data.datasets.tables.sample import Column, Rows

# Seconds since 1970 have been more than this since 2001.
EPOCH = 1e9
_ENOUGH_ENDINGS = 50
_TELLING = re.compile(r"(?i)done|termin|trunc|final|last|(^|_)end|episod|(^|_)ep(_|$)|session|traj")


class Doubts:
    def __init__(self, sample: Rows, order: Order, rows: int, episodes: Callable[[], int]) -> None:
        """`rows` and `episodes` count those of the whole table."""
        self._sample, self._order, self._inside = sample, order, sample.inside
        self._share, self._episodes = len(sample.step) / rows, cache(episodes)
        self._has_ids = "episode" in order.fields
        # A count that starts again in each episode vouches for where they end.
        firsts = sample.step[1:][~self._inside]
        restarts = "step" in order.fields and len(firsts) > 0 and np.ptp(firsts) == 0
        counts = not order.clock and (np.diff(sample.step)[self._inside] > 0).all()
        self._divided = self._has_ids or bool(restarts and counts)

    def about(self, missing: Sequence[str], by_name_too: bool = False) -> str | None:
        """What to tell the user, if any of these fields has a candidate."""
        found = {}
        for field in missing:
            if names := [
                n for n in self._candidates(field) if not by_name_too or _TELLING.search(n)
            ]:
                found[field] = names
        if not found:
            return None
        said = [f"{field} could be in {' or '.join(names[:5])}" for field, names in found.items()]
        field, names = next(iter(found.items()))
        none = ", ".join(f"{field}: []" for field in found)
        return (
            f"a column that no field takes may matter: {'; '.join(said)}. Name it, as with "
            f"dataset.columns.{field} set to {names[0]}. If no column holds these fields, add "
            f"{{{none}}} to dataset.columns"
        )

    def about_ties(self) -> str | None:
        """If most times occur twice in an episode, two of them may share its id."""
        sample = self._sample
        tied = self._inside & (np.diff(sample.step) == 0)
        if not (self._has_ids and "step" in self._order.fields and tied.sum() > 0.45 * len(tied)):
            return None
        moment = np.r_[0, np.cumsum(~tied)]
        most = 1.1 * len(moment) * _distinct(sample.episode) / (moment[-1] + 1)
        for name, _, values, _ in sample.columns:
            separates = _distinct(moment, values) == len(moment)
            if separates and _distinct(sample.episode, values) <= most:
                return (
                    f"an episode has several rows for each step, which {name} tells apart: add it "
                    "to dataset.columns.episode, or name a finer step"
                )
        return None

    def _candidates(self, field: str) -> list[str]:
        could_hold = {
            "terminated": self._terminated,
            "truncated": self._truncated,
            "episode": self._episode,
            "step": self._step,
        }.get(field, self._next_observation)
        return [column.name for column in self._sample.columns if could_hold(column)]

    def _terminated(self, column: Column) -> bool:
        """It has a value that only an episode's last row has, and no more than two others."""
        counts = column.counts
        if len(counts) < 2:
            return 1 in counts and (not self._inside.any() or not self._divided)
        if not self._divided:
            return _is_flag(column) or column.kind == "text"
        # Whole transitions may come in any order, so a row that is not last may still end.
        ordered = "step" in self._order.fields or not self._order.whole
        midway = np.nan_to_num(column.values[:-1][self._inside], nan=-np.inf) if ordered else []
        marks = [value for value in counts.keys() - set(np.unique(midway)) if value != -np.inf]
        if self._has_ids:
            marks = [value for value in marks if counts[value] <= self._episodes()]
        if len(marks) == len(counts):
            return _is_flag(column) or column.kind == "text"
        return bool(marks) and len(counts) - len(marks) <= 2

    def _truncated(self, column: Column) -> bool:
        """It singles out rows that end no episode as the table is read now."""
        if self._divided or self._order.whole or len(column.counts) < 2:
            return False
        if not (_is_flag(column) or column.kind == "text"):
            return False
        values, ended = np.nan_to_num(column.values, nan=-np.inf), self._sample.ended
        if (values == values[0]).all():
            # Its other values lie beyond the sample.
            return True
        if not (values[1:] != values[:-1])[self._inside].any():
            return False
        _, counts = np.unique(values[~ended], return_counts=True)
        return len(counts) > 1 and np.sort(counts)[-2] >= 1 + (column.kind == "text")

    def _episode(self, column: Column) -> bool:
        """It is a label that changes within what is now read as one episode."""
        values = column.values
        if self._divided or column.kind == "list" or np.isnan(values).any():
            return False
        change = np.diff(values)
        if not change[self._inside].any() or (change[self._inside] > 0).all():
            return False
        _, counts = np.unique(values, return_counts=True)
        in_runs = np.count_nonzero(change) + 1 == len(counts) < len(values)
        if (values % 1).any() and values.min() < EPOCH:
            return bool(in_runs and 2 * len(counts) <= len(values))
        # In a sample of shuffled rows, fewer share an episode than in the table.
        repeats = len(values) - len(counts) >= 0.5 * self._share * len(values)
        if in_runs or not (repeats and counts.max() <= 0.9 * len(values)):
            return bool(in_runs)
        return not self._scatters_endings(values)

    def _scatters_endings(self, labels: np.ndarray) -> bool:
        """Episodes that were logged in turns would be of more even lengths once taken apart."""
        ended = self._sample.ended
        if ended.sum() < _ENOUGH_ENDINGS:
            return False
        apart = _spread(ended[np.argsort(labels, kind="stable")])
        # Endings that fall at random have a spread of 1.
        return apart > 0.5 and _spread(ended) < 0.75 * min(apart, 1)

    def _step(self, column: Column) -> bool:
        """It looks like a count or a clock, and does not agree with the order of the rows."""
        values, episode, inside = column.values, self._sample.episode, self._inside
        change = np.diff(values)[inside]
        if column.kind == "unread time":
            return bool((change != 0).any())
        if not (change < 0).any():
            return False
        if column.kind != "number" or not np.isfinite(values).all():
            return column.kind == "time"
        if values.min() >= EPOCH and values.max() <= 1.5 * values.min():
            return True
        if not self._has_ids:
            # A count that starts again, where nothing says that an episode has ended.
            rises = change[change > 0]
            if 2 * len(rises) >= len(change) and _is_even(rises):
                return True
        rising = values[np.lexsort((values, episode))]
        rises = np.diff(rising)[inside]
        if not rises.all():
            return False
        starts = np.flatnonzero(np.r_[True, ~inside])
        least, most = rising[starts], np.maximum.reduceat(values, starts)
        ended, ended_midway = self._sample.ended, self._sample.ended[:-1][inside].any()
        if ended_midway:
            return bool((values == most[np.r_[0, np.cumsum(~inside)]])[ended].all())
        if (change < 0).all():
            # Newest first, unless the endings show that the rows are in order.
            return not ended[1:][inside].any()
        by_start = np.argsort(least)
        apart = (least[by_start][1:] > most[by_start][:-1]).all()
        dense = not (values % 1).any() and np.ptp(values) < 2 * len(values) / self._share
        dense = dense and len(np.unique(values)) == len(values)
        return _is_even(rises) or dense or (len(starts) > 2 and bool(apart or np.ptp(least) == 0))

    def _next_observation(self, column: Column) -> bool:
        """Its values are the observations of other rows."""
        seen = self._sample.observation
        if self._divided or column.kind not in ("number", "list") or seen.dtype == object:
            return False
        with np.errstate(over="ignore"):
            values, seen = column.values.astype(np.float32), seen.astype(np.float32)
        if len(np.unique(values)) < max(2, len(np.unique(seen)) / 10) or (values == seen).all():
            return False
        if (values[:-1] == seen[1:])[self._inside].all():
            return False
        return bool(np.isin(values, seen).mean() >= 0.5 * self._share)


def _is_flag(column: Column) -> bool:
    return column.counts.keys() <= {0, 1, -np.inf} and 1 in column.counts


def _is_even(rises: np.ndarray) -> bool:
    """Nearly all are the same, as a log may lack some rows."""
    return bool(np.isclose(rises, np.median(rises), 0.01, 0).mean() >= 0.8)


def _spread(ended: np.ndarray) -> float:
    """The standard deviation of the episodes' lengths, as a share of their mean."""
    lengths = np.diff(np.flatnonzero(ended), prepend=-1)
    return float(lengths.std() / lengths.mean())


def _distinct(*columns: np.ndarray) -> int:
    return len(np.unique(np.column_stack(columns), axis=0))
