"""Counting returns, in the environment's own rewards."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from rljob.envs.batched.base import Step
from rljob.rollout.costs import StepCosts
from rljob.rollout.info_metrics import number, parsed

_MOST_STEPS_PUT_OFF = 4096


class Episodes(NamedTuple):
    """N finished episodes, each of one agent."""

    returns: np.ndarray
    lengths: np.ndarray
    infos: np.ndarray
    """[N, keys]: each episode's `infoMetrics`, or NaN where one was absent."""
    begun: int = 0
    """In training, how many began in the same unroll, whether or not they have ended."""
    ages: Sequence[int] = ()
    """In training, how many unrolls earlier each began."""
    lost: Sequence[int] = ()
    """The same for those from earlier unrolls that will never end, since a simulator failed."""

    @property
    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.returns, self.lengths, self.infos

    @classmethod
    def join(cls, each: Sequence["Episodes"], keys: int = 0) -> "Episodes":
        if not each:
            return cls(np.empty(0), np.empty(0), np.empty((0, keys)))
        *columns, begun, ages, lost = zip(*each, strict=True)
        returns, lengths, infos = map(np.concatenate, columns)
        return cls(returns, lengths, infos, sum(begun), [*chain(*ages)], [*chain(*lost)])


class Played(NamedTuple):
    """The same episodes, counted in two ways."""

    agents: Episodes
    games: Episodes
    """The means over each game's agents, which share their luck and so are one sample."""


class _Total:
    """The sum or the mean of a key of `info`, over those steps of an episode that have it."""

    def __init__(self, key: str, mean: bool, lanes: int) -> None:
        self._key, self._mean = key, mean
        self._sums, self._counts = np.zeros((2, lanes))

    def add(self, lane: int, info: Mapping[str, Any]) -> None:
        if self._key in info:
            self._sums[lane] += number(self._key, info[self._key])
            self._counts[lane] += 1

    def take(self, lanes: np.ndarray) -> np.ndarray:
        sums, counts = self._sums[lanes], self._counts[lanes]
        self._sums[lanes] = self._counts[lanes] = 0
        return np.asarray(sums / np.where(counts, counts, np.nan) if self._mean else sums)


class EpisodeTracker:
    """It reads a step's `info` at once, and puts its sums off so as to make them in bulk.

    If lanes step `in_any_order`, it adds at once and lists episodes by lane, so that a run repeats.
    """

    def __init__(self, lanes: int, info_keys: Sequence[str], in_any_order: bool = False) -> None:
        self._keys, self._in_any_order = info_keys, in_any_order
        self._lost: list[int] = []
        self._totals = {
            column: _Total(key, total == "mean", lanes)
            for column, (total, key) in enumerate(map(parsed, info_keys))
            if total
        }
        self.costs: StepCosts | None = None
        """It is shown each step's `info` too."""
        self.counted: np.ndarray | None = None
        """The mask of the lanes whose steps count, if not all do."""
        self._acting = np.zeros(lanes, bool)
        self._rewards: list[np.ndarray] = []
        self._valids: list[np.ndarray] = []
        self._masked: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        """For steps that were looked at: the rewards, and the lanes that acted and that ended."""
        self._last_infos: list[np.ndarray] = []
        self._latest_infos: dict[int, Mapping[str, Any]] = {}
        self._info: Callable[[int], Mapping[str, Any]] = self._latest_infos.__getitem__
        self._returns, self._lengths = np.zeros((2, lanes))
        self._ages = np.zeros(lanes, np.int64)
        self._finished: list[Episodes] = []
        self._finished_lanes = [np.empty(0, np.int64)]

    def count(self, step: Step) -> None:
        """Takes every step, and first that of the reset."""
        if step.earned is not None:
            step = step._replace(reward=step.earned)
        if self._keys or self.counted is not None or step.lanes is not None:
            self._count_now(step)
            if self._in_any_order:
                self._catch_up()
        else:
            self._rewards.append(step.reward)
            self._valids.append(step.valid)

    def cut_short(self) -> None:
        """Ends the episodes that are still going, with what they have earned."""
        self._catch_up()
        self._note(np.zeros(len(self._acting)), np.zeros_like(self._acting), self._lengths > 0)

    def abandon(self, lanes: np.ndarray) -> None:
        """Their episodes do not count. Call it before counting the step in which they were lost."""
        self._catch_up()
        self._lost += filter(None, self._ages[lanes].tolist())
        self._acting = self._acting.copy()
        self._acting[lanes] = False
        self._returns[lanes] = self._lengths[lanes] = self._ages[lanes] = 0
        for total in self._totals.values():
            total.take(lanes)

    def take(self) -> Episodes:
        """Call it once at the end of each unroll."""
        self._settle()
        finished, self._finished = self._finished, []
        del self._finished_lanes[1:]
        ended = finished[0] if len(finished) == 1 else Episodes.join(finished, len(self._keys))
        self._ages += self._lengths > 0
        begun = ended.ages.count(0) + int(np.count_nonzero(self._ages == 1))
        lost, self._lost = self._lost, []
        return ended._replace(begun=begun, lost=lost)

    def take_played(self, environments: int) -> Played:
        """Each environment has played one game at most."""
        self._settle()
        owners = np.concatenate(self._finished_lanes) // (len(self._acting) // environments)
        agents = self.take()
        returns, lengths, infos = (_means_by(owners, each) for each in agents.columns)
        return Played(agents, Episodes(returns, lengths, infos))

    def _settle(self) -> None:
        self._catch_up()
        if self._in_any_order and self._finished:
            ended, lanes = Episodes.join(self._finished), np.concatenate(self._finished_lanes)
            order = np.argsort(lanes, kind="stable")
            returns, lengths, infos = (column[order] for column in ended.columns)
            ages = [ended.ages[each] for each in order]
            self._finished = [Episodes(returns, lengths, infos, ages=ages)]
            self._finished_lanes[1:] = [lanes[order]]

    def _count_now(self, step: Step) -> None:
        if self._rewards or len(self._masked) >= _MOST_STEPS_PUT_OFF:
            self._catch_up()
        acted = self._acting if self.counted is None else self._acting & self.counted
        reward, valid = step.reward, step.valid
        if (lanes := step.lanes) is None:
            self._info = step.info
        else:
            reward, valid = np.zeros(len(acted)), self._acting.copy()
            present = np.zeros_like(acted)
            reward[lanes], valid[lanes], present[lanes] = step.reward, step.valid, True
            acted = acted & present
            if self._keys:
                infos = map(step.info, range(len(lanes)))
                self._latest_infos.update(zip(lanes.tolist(), infos, strict=True))
        self._acting = valid
        for lane in np.flatnonzero(acted).tolist() if self._totals or self.costs else ():
            info = self._info(lane)
            for total in self._totals.values():
                total.add(lane, info)
            if self.costs:
                self.costs.add(lane, info, not valid[lane])
        self._note(reward, acted, acted > valid)

    def _note(self, reward: np.ndarray, acted: np.ndarray, ended: np.ndarray) -> None:
        self._masked.append((reward, acted, ended))
        if self._keys and np.count_nonzero(ended):
            self._last_infos.append(self._infos(ended.nonzero()[0]))

    def _catch_up(self) -> None:
        if masked := self._masked:
            self._masked = []
            self._add(*map(np.array, zip(*masked, strict=True)))
        if self._rewards:
            lanes, valids = len(self._acting), [self._acting, *self._valids]
            valid = np.concatenate(valids).reshape(-1, lanes)
            rewards = np.concatenate(self._rewards).reshape(-1, lanes)
            self._acting, self._rewards, self._valids = valids[-1], [], []
            self._add(rewards, valid[:-1], valid[:-1] > valid[1:])

    def _add(self, rewards: np.ndarray, acted: np.ndarray, ended: np.ndarray) -> None:
        """Takes arrays [T, B]."""
        if not np.count_nonzero(ended):
            self._returns += (rewards * acted).sum(0)
            self._lengths += acted.sum(0)
            return
        # Each lane is a row, with what its episode had so far, its steps, and a place to spare.
        count, width = len(self._acting), len(ended) + 2
        values = np.zeros((2, count, width))
        values[0, :, 0], values[1, :, 0] = self._returns, self._lengths
        values[0, :, 1:-1], values[1, :, 1:-1] = (rewards * acted).T, acted.T
        begins = np.zeros((count, width), bool)
        begins[:, 0], begins[:, 2:] = True, ended.T
        places = np.flatnonzero(begins)
        returns, lengths = (np.add.reduceat(each.ravel(), places) for each in values)
        lanes, columns = np.divmod(places, width)
        next_columns = np.append(columns[1:], 0)
        going = next_columns == 0
        self._returns, self._lengths = returns[going], lengths[going]
        done = np.argsort(next_columns, kind="stable")[count:]
        lanes = lanes[done]
        infos, self._last_infos = self._last_infos or [np.empty((len(lanes), 0))], []
        ages = (self._ages[lanes] * (columns[done] == 0)).tolist()
        ending = Episodes(returns[done], lengths[done], np.concatenate(infos), ages=ages)
        self._finished.append(ending)
        self._finished_lanes.append(lanes)
        self._ages[lanes] = 0

    def _infos(self, lanes: np.ndarray) -> np.ndarray:
        infos = np.empty((len(lanes), len(self._keys)))
        for row, lane in enumerate(lanes.tolist()):
            info = self._info(lane)
            infos[row] = [number(key, info.get(key, math.nan)) for key in self._keys]
        for column, total in self._totals.items():
            # An environment may have a key with such a name, and that one is then meant.
            np.copyto(infos[:, column], total.take(lanes), where=np.isnan(infos[:, column]))
        return infos


def _means_by(owners: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Over each owner's finite values, or NaN where it has none."""
    distinct, rows = np.unique(owners, return_inverse=True)
    sums, counts = np.zeros((2, len(distinct), *values.shape[1:]))
    np.add.at(sums, rows, np.where(np.isfinite(values), values, 0))
    np.add.at(counts, rows, np.isfinite(values))
    return np.asarray(sums / np.where(counts, counts, np.nan))
