"""Playing a fixed number of episodes, for an actor, `rljob eval` and `rljob record` alike."""

import contextlib
import copy
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import optree

from rljob.envs.batched.base import EnvBatch
from rljob.envs.normalizers import wrapper_statistics
from rljob.rollout.acts import Act
from rljob.rollout.collector import Collector, Surroundings, lanes_for
from rljob.rollout.episodes import Episodes, Played
from rljob.rollout.evaluation.traces import Tracer
from rljob.rollout.recording.lanes import Lanes
from rljob.rollout.self_play.batch import info_keys
from rljob.rollout.starting.env_maker import EnvMaker
from rljob.spec.job import Spec

# Making environments may take this much longer than playing in them.
_MAKING_SECONDS = 2
_EPISODES_TO_DIFFER, _SEEDS_TO_DIFFER = 10, 3


class _OutOfTime(Exception):
    pass


@dataclass
class Evaluation:
    spec: Spec
    maker: EnvMaker
    acts: Mapping[str, Act]
    seed: np.random.SeedSequence
    episodes: int
    """In self-play, that many are played against each fixed opponent."""
    max_steps: int
    statistics: str = ""
    """What the wrappers that normalise are frozen at."""
    rated: bool = False
    """In self-play, the first snapshot is an opponent too."""

    def __post_init__(self) -> None:
        self.episodes *= self.maker.opponents.evaluate(self.rated) if self.maker.opponents else 1
        self._keys = info_keys(self.spec, self.spec.evaluation_environment)

    def play(self, envs: EnvBatch, heartbeat: Callable[[], None]) -> dict[str, Played]:
        self.freeze(envs)
        return self._joined([self.play_wave(envs, *wave, heartbeat) for wave in self._waves(envs)])

    def play_traced(
        self, envs: EnvBatch, heartbeat: Callable[[], None]
    ) -> tuple[dict[str, Played], list[str]]:
        """Also gives the best and the worst episode as CSV."""
        tracer: Any = Tracer(self.freeze(envs), self.spec.stop.policy or next(iter(self.acts)))
        waves = []
        for playing, seed in self._waves(envs):
            waves.append(self.play_wave(tracer, playing, seed, heartbeat))
            tracer.end_wave(playing)
        return self._joined(waves), tracer.tables()

    def test(
        self,
        make_envs: Callable[[], EnvBatch],
        heartbeat: Callable[[], None],
        seconds: float,
        interrupted: Callable[[], bool],
    ) -> dict[str, Episodes]:
        """Independent samples: one row for each episode, each in a new environment if it can be.

        A wave that has not ended after `seconds` is left out whole: short episodes end first.
        """
        envs, waves, making = self.freeze(make_envs()), list[dict[str, Played]](), 0.0
        started = time.monotonic()
        # One that ignores its seed, and goes through a list of cases, varies only if it is kept.
        repeats: bool | None = None

        def timed() -> None:
            heartbeat()
            if time.monotonic() - started > seconds or interrupted():
                raise _OutOfTime

        with contextlib.suppress(_OutOfTime):
            for playing, seed in self._waves(envs):
                now = time.monotonic()
                affordable = making < now - started - making + _MAKING_SECONDS
                if waves and affordable and not repeats:
                    if repeats is None and _are_alike(waves):
                        repeats = self._ignores_seed(make_envs, seed)
                    envs = self.freeze(make_envs())
                    making += time.monotonic() - now
                waves.append(self.play_wave(envs, playing, seed, timed))
        return {name: own.games for name, own in self._joined(waves).items()}

    def freeze(self, envs: EnvBatch) -> EnvBatch:
        wrapper_statistics.load(envs.normalizers, self.statistics, frozen=True)
        return envs

    def _waves(self, envs: EnvBatch) -> Iterator[tuple[np.ndarray, np.random.SeedSequence]]:
        """Each environment's share is fixed beforehand: the first to finish would be short ones."""
        for wave, seed in enumerate(self.seed.spawn(math.ceil(self.episodes / envs.count))):
            yield np.arange(envs.count) < self.episodes - wave * envs.count, seed

    def play_wave(
        self,
        envs: EnvBatch,
        playing: np.ndarray,
        seed: np.random.SeedSequence,
        heartbeat: Callable[[], None] = lambda: None,
        lanes: Mapping[str, Lanes] | None = None,
    ) -> dict[str, Played]:
        lanes = lanes or {name: lanes_for(envs, act) for name, act in self.acts.items()}
        around = Surroundings(self.maker.isolation, heartbeat, info_keys=self._keys)
        return Collector(envs, lanes, seed, around).play(playing, self.max_steps)

    def _ignores_seed(
        self, make_envs: Callable[[], EnvBatch], seed: np.random.SeedSequence
    ) -> bool:
        starts = []
        for own in seed.spawn(_SEEDS_TO_DIFFER):
            steps = self.maker.isolation.call(self.freeze(make_envs()).reset, own).values()
            starts.append(copy.deepcopy(optree.tree_leaves([each.observation for each in steps])))
        return all(all(map(np.array_equal, starts[0], other)) for other in starts[1:])

    def _joined(self, waves: Sequence[Mapping[str, Played]]) -> dict[str, Played]:
        join = partial(Episodes.join, keys=len(self._keys))
        return {
            name: Played(
                join([w[name].agents for w in waves]), join([w[name].games for w in waves])
            )
            for name in self.acts
        }


def _are_alike(waves: Sequence[Mapping[str, Played]]) -> bool:
    returns: list[float] = []
    for wave in waves[:_EPISODES_TO_DIFFER]:
        returns += next(iter(wave.values())).games.returns.tolist()
    return len(returns) >= _EPISODES_TO_DIFFER and len(set(returns[:_EPISODES_TO_DIFFER])) == 1
