"""Turning environments and policies into experience, in training and in evaluation alike."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from rljob._runtime.user_code.isolation import Isolation
from rljob.data.unroll import Unroll, join
from rljob.data.unroll_spec import UnrollSpec
from rljob.envs.batched.base import EnvBatch
from rljob.errors import TrainingError
from rljob.rollout.acts import Act
from rljob.rollout.costs import StepCosts
from rljob.rollout.episodes import Episodes, EpisodeTracker, Played
from rljob.rollout.recording.lanes import Lanes, LockstepLanes, NotFinite
from rljob.rollout.recording.paced import PacedLanes
from rljob.rollout.recording.turns import TurnLanes, turns
from rljob.spec.sections.constraints import Constraint


class Surroundings(NamedTuple):
    """What a collector needs of the program that runs it."""

    isolation: Isolation
    heartbeat: Callable[[], None] = lambda: None
    """Is called after each step of a batch."""
    on_activity: Callable[[str], None] = lambda _: None
    """Is told whether the thread turns to `simulating` or to `inferring`."""
    info_keys: Sequence[str] = ()
    """What is reported of each episode."""
    on_answers: Callable[[], None] | None = None
    """Is called if any simulator has answered in that step."""
    constraints: Sequence[Constraint] = ()
    """Their costs go into the unrolls."""


class Collected(NamedTuple):
    """By policy. Only those that are trained have an unroll."""

    unrolls: dict[str, Unroll]
    episodes: dict[str, Episodes]
    sources: Sequence[int] = ()
    """If given, each simulator's lanes continue the last ones with its number."""
    weights_version: int | None = None
    """The mean of those that its lanes began with, if they differ."""


def lanes_for(envs: EnvBatch, act: Act, unroll_spec: UnrollSpec | None = None) -> Lanes:
    """Lanes that serve for any connectors, and for a network anywhere."""
    if envs.due is None:
        return LockstepLanes(act, unroll_spec)
    if envs.is_paced:
        return PacedLanes(act, unroll_spec, envs)
    return TurnLanes(act, unroll_spec, envs.count * len(act.policy.group.agents))


class Collector:
    """Resets the environments, and then steps them with each policy's `lanes`."""

    def __init__(
        self,
        envs: EnvBatch,
        lanes: Mapping[str, Lanes],
        seed: np.random.SeedSequence,
        surroundings: Surroundings,
    ) -> None:
        self.envs, self._lanes, self._surroundings = envs, lanes, surroundings
        self._turn_lanes = [each for each in lanes.values() if isinstance(each, TurnLanes)]
        self._isolated_step = envs.step if envs.is_paced else surroundings.isolation.wrap(envs.step)
        self._trackers = {
            name: EpisodeTracker(envs.lanes_of(name), surroundings.info_keys, envs.is_paced)
            for name in lanes
        }
        for name, tracker in self._trackers.items() if surroundings.constraints else ():
            if lanes[name].builder:
                tracker.costs = StepCosts(surroundings.constraints, envs.lanes_of(name))
        self._start = surroundings.isolation.call(envs.reset, seed)
        surroundings.heartbeat()

    def collect(self, steps: int) -> Collected:
        """One unroll, which continues the last."""
        self._run_all(self._schedule(steps))
        return self._take()

    def play(self, playing: np.ndarray, most_steps: int) -> dict[str, Played]:
        """One episode in each environment of the mask `playing`."""
        playing = playing.copy()

        def schedule() -> Iterator[None]:
            for _ in self._schedule(most_steps, playing):
                for name, tracker in self._trackers.items():
                    tracker.counted = playing.repeat(self.envs.lanes_of(name) // self.envs.count)
                yield
                again = [each for each in self.envs.lost if playing[each]]
                playing[self.envs.ended], playing[again] = False, True
                if not playing.any():
                    return

        self._run_all(schedule())
        for tracker in self._trackers.values():
            tracker.cut_short()
        return {name: own.take_played(self.envs.count) for name, own in self._trackers.items()}

    def _schedule(self, steps: int, playing: np.ndarray | None = None) -> Iterable[object]:
        return (
            turns(self.envs, self._turn_lanes, steps, playing) if self._turn_lanes else range(steps)
        )

    def _run_all(self, schedule: Iterable[object]) -> None:
        if all(each.ignores_settings for each in self._lanes.values()):
            running = self._run(schedule, self.envs.step)
            next(running)
            self._surroundings.isolation.call(_exhaust, running)
        else:
            _exhaust(self._run(schedule, self._isolated_step))

    def _run(self, schedule: Iterable[object], step_envs: Callable[..., Mapping]) -> Iterator[None]:
        """Pauses at each step, when the networks have been asked."""
        _, heartbeat, on_activity, _, on_answers, _ = self._surroundings
        envs, lanes, trackers, actions = self.envs, self._lanes, self._trackers, {}
        named = list(lanes.items())
        for _, each in named:
            each.begin()
        for name, step in self._start.items():
            lanes[name].see(step)
            trackers[name].count(step)
        self._start = {}
        try:
            for _ in schedule:
                for _, each in named:
                    each.ask()
                yield
                for name, each in named:
                    actions[name] = each.answer()
                on_activity("simulating")
                steps = step_envs(actions)
                on_activity("inferring")
                heartbeat()
                if on_answers and steps:
                    on_answers()
                if envs.lost:
                    self._abandon(np.array(envs.lost))
                for name, step in steps.items():
                    lanes[name].see(step)
                    trackers[name].count(step)
        except NotFinite as error:
            raise TrainingError("{}, policy {}: {}".format(self.envs.name, *error.args)) from None

    def _abandon(self, simulators: np.ndarray) -> None:
        for name, lanes in self._lanes.items():
            lanes.abandon(own := self._lanes_in(name, simulators))
            self._trackers[name].abandon(own)

    def _lanes_in(self, policy: str, simulators: np.ndarray) -> np.ndarray:
        each = self.envs.lanes_of(policy) // self.envs.count
        return np.ravel(simulators[:, None] * each + np.arange(each))

    def _with_costs(self, policy: str, unroll: Unroll, lanes: Sequence[int]) -> Unroll:
        costs = self._trackers[policy].costs
        return costs.written_into(unroll, lanes) if costs else unroll

    def _take(self) -> Collected:
        unrolls = {name: each.finish() for name, each in self._lanes.items()}
        return Collected(
            {
                n: self._with_costs(n, u, range(u.lanes))
                for n, u in unrolls.items()
                if u is not None
            },
            {name: tracker.take() for name, tracker in self._trackers.items()},
        )


def collect_together(collectors: Sequence[Collector], steps: int) -> Collected:
    """One unroll with the lanes of all. Each steps while the others wait for their actions."""
    if len(collectors) == 1:
        return collectors[0].collect(steps)
    _exhaust(zip_longest(*(c._run(c._schedule(steps), c._isolated_step) for c in collectors)))
    unrolls, episodes, *_ = zip(*(each._take() for each in collectors), strict=True)
    return Collected(
        {name: join([each[name] for each in unrolls]) for name in unrolls[0]},
        {name: Episodes.join([each[name] for each in episodes]) for name in episodes[0]},
    )


def _exhaust(steps: Iterable[object]) -> None:
    deque(steps, maxlen=0)
