"""Having actors evaluate the weights, one set at a time."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from rljob.algorithms import Update
from rljob.envs.wrapper_statistics import NOTE
from rljob.spec.job import Evaluation
from rljob_learner.actors.pool import ActorPool
from rljob_learner.actors.session import ActorSession, Evaluated
from rljob_learner.evaluation.episode_stats import EpisodeStats
from rljob_learner.trainer import Trainer
from rljob_learner.weights.publisher import WeightsPublisher
from rljob_learner.weights.snapshot import Snapshot

_LEAST_PATIENCE_SECONDS = 300


class _Underway(NamedTuple):
    started: float
    session: ActorSession
    snapshot: Snapshot


class Evaluator:
    def __init__(
        self,
        settings: Evaluation,
        trainer: Trainer,
        stats: EpisodeStats,
        publisher: WeightsPublisher,
        actors: ActorPool,
        save_best: Callable[[Snapshot, Mapping[str, str]], None],
        after_evaluation: Callable[[], None],
    ) -> None:
        self._trainer, self._stats, self._publisher = trainer, stats, publisher
        self._actors, self._save_best, self._after_evaluation = actors, save_best, after_evaluation
        self._interval, self._longest = settings.interval_env_steps, settings.max_episode_steps
        self._episodes_before = stats.episodes
        self._due = self._next_after(stats.evaluated_at)
        self._underway: _Underway | None = None
        self._evaluated_version: int | None = None
        self._patience: float = _LEAST_PATIENCE_SECONDS
        self._last_asked_at: float | None = None

    @property
    def finished(self) -> bool:
        """The last evaluation has ended, or its actors are gone or hang and it never will."""
        asked = self._last_asked_at
        return self._current or (asked is not None and time.monotonic() - asked > self._patience)

    def after(self, update: Update | None) -> None:
        if self._actors.evaluations:
            self._finish(self._actors.evaluations.popleft())
        if self._underway and self._underway.session not in self._actors:
            # Another actor takes over at once.
            self._underway, self._due = None, 0
        if self._trainer.wants_data:
            self._start_if_due()

    @property
    def _current(self) -> bool:
        """Whether the newest weights have been evaluated."""
        return self._evaluated_version == self._trainer.updates

    def _start_if_due(self) -> None:
        budget = self._trainer.budget
        if budget.spent and self._last_asked_at is None:
            self._last_asked_at = time.monotonic()
        if self._underway or self._current or not self._actors:
            return
        if budget.spent or (budget.env_steps >= self._due and not self._would_starve_training()):
            self._due = self._next_after(budget.env_steps)
            self._episodes_before = self._stats.episodes
            snapshot = self._publisher.publish(self._trainer)
            session = self._actors.evaluate(snapshot, self._stats.evaluations)
            self._underway = _Underway(time.monotonic(), session, snapshot)

    def _would_starve_training(self) -> bool:
        """Evaluating in an actor's only environment cuts its episode off, so one must end first."""
        waited = self._trainer.budget.env_steps - self._stats.evaluated_at
        ended = self._stats.episodes > self._episodes_before
        online = not self._trainer.policies[self._stats.judged].spec.algorithm.is_offline
        return self._actors.lends_environments and online and not ended and waited < self._longest

    def _finish(self, evaluated: Evaluated) -> None:
        if self._underway is None or self._underway.session is not evaluated.session:
            return
        (started, _, snapshot), self._underway = self._underway, None
        self._evaluated_version = snapshot.version
        self._patience = max(self._patience, 4 * (time.monotonic() - started))
        if self._stats.add_evaluation(evaluated.episodes, self._trainer.budget.env_steps):
            held = evaluated.wrapper_statistics
            self._save_best(snapshot, {NOTE: held} if held else {})
        self._after_evaluation()

    def _next_after(self, env_steps: int) -> int:
        return (env_steps // self._interval + 1) * self._interval
