"""Having an actor evaluate the newest weights at intervals, while training goes on."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from rljob.envs.normalizers.wrapper_statistics import NOTE
from rljob.rollout.episodes import Episodes
from rljob.spec import tasks
from rljob.spec.job import Spec
from rljob_learner.actors.evaluations import Evaluations
from rljob_learner.actors.streams.session import ActorSession, Evaluated
from rljob_learner.training.episodes.scores import Scores, mixed, scores_of
from rljob_learner.training.trainer import Trainer
from rljob_learner.weights.publisher import WeightsPublisher
from rljob_learner.weights.snapshot import Snapshot
from rljob_proto.messages import Evaluate

_LEAST_PATIENCE_SECONDS = 300


class _Underway(NamedTuple):
    started: float
    snapshot: Snapshot
    requests: Mapping[str, tuple[ActorSession, Evaluate]]
    """By task, as are the `results`."""
    results: dict[str, Evaluated]


class Finished(NamedTuple):
    policy: tuple[Snapshot, Mapping[str, str]]
    """With the notes that the actor has added."""
    scores: Scores
    means: Mapping[str, float | None]
    episode_steps: float
    """Of one episode of each task."""
    by_task: Mapping[str, Scores]
    traces: Mapping[str, str] = {}
    """CSV, by `best` and `worst`, after the name of a group if there are several tasks."""


class PeriodicEvaluation:
    def __init__(
        self,
        spec: Spec,
        trainer: Trainer,
        actors: Evaluations,
        publisher: WeightsPublisher,
        after_evaluation: Callable[[], None],
    ) -> None:
        assert spec.evaluation is not None
        self._spec, self._settings = spec, spec.evaluation
        self._budget, self._stats, self._publisher = trainer.budget, trainer.stats, publisher
        self._actors, self._after_evaluation = actors, after_evaluation
        self._tasks = tasks.evaluated(spec)
        self._episodes_before = self._episodes()
        self._due = self._next_after(self._stats.evaluated_at)
        self._underway: _Underway | None = None
        self._evaluated_version: int | None = None
        self._patience: float = _LEAST_PATIENCE_SECONDS
        self._last_asked_at: float | None = None
        self.is_traced: Callable[[int], bool] | None = None
        """Whether an evaluation at those env steps is. If it is set, the last one always is."""
        self.on_traces: Callable[[Finished], None] = lambda _: None

    @property
    def finished(self) -> bool:
        """The last evaluation has ended, or its actors are gone or hang and it never will."""
        asked = self._last_asked_at
        if self._current or asked is None:
            return self._current
        is_overdue = time.monotonic() - asked > self._patience
        return is_overdue or any(map(self._actors.is_hopeless, self._tasks))

    def take(self) -> Finished | None:
        """An evaluation that has just ended."""
        results, underway = self._actors.results, self._underway
        if underway is None:
            results.clear()
            return None
        is_lost = False
        for key, (session, asked) in underway.requests.items():
            underway.results.update((key, each) for each in results if each.asked is asked)
            result = underway.results.get(key)
            is_lost |= bool(result.refusal) if result else session not in self._actors.slots
        results.clear()
        if is_lost:
            # Another actor takes over at once, with the weights that are newest by then.
            self._underway, self._due = None, 0
        elif len(underway.results) == len(underway.requests):
            return self._finish(underway)
        return None

    @property
    def _current(self) -> bool:
        """Whether the newest weights have been evaluated."""
        return self._evaluated_version == self._budget.updates

    def start_if_due(self, trainer: Trainer) -> None:
        budget = self._budget
        if budget.spent and self._last_asked_at is None:
            self._last_asked_at = time.monotonic()
        if self._underway or self._current or not (budget.spent or budget.env_steps >= self._due):
            return
        actors, may_wait = self._actors, not budget.spent and self._would_starve_training()
        if not may_wait and all(map(actors.players, self._tasks)):
            self._due = self._next_after(budget.env_steps)
            self._episodes_before = self._episodes()
            snapshot = self._publisher.publish(trainer)
            number, own = self._stats.evaluations, self._settings
            asked = Evaluate(number, own.episodes, own.max_episode_steps, bool(own.explore))
            if self.is_traced and (budget.spent or self.is_traced(budget.env_steps)):
                asked = asked._replace(traced=True)
            requests = {}
            # All at once, or a later part would leave its actor to collect with old weights.
            for task in self._tasks:
                session = actors.least_busy(task, number)
                requests[task.key] = session, actors.evaluate(session, snapshot, asked, task)
            self._underway = _Underway(time.monotonic(), snapshot, requests, {})

    def _episodes(self) -> dict[str, int]:
        return {group: self._stats.episodes_of(group) for group in self._spec.actors.sizes()}

    def _would_starve_training(self) -> bool:
        """Evaluating in an actor's only environment cuts its episode off, so one must end first."""
        waited = self._budget.env_steps - self._stats.evaluated_at
        present = (group for group, size in self._actors.slots.sizes.items() if size)
        ended = all(self._stats.episodes_of(each) > self._episodes_before[each] for each in present)
        online = not self._spec.algorithm.is_offline
        may_end = waited < self._settings.max_episode_steps
        return self._actors.lends_environments and online and not ended and may_end

    def _finish(self, underway: _Underway) -> Finished:
        (started, snapshot, requests, results), self._underway = underway, None
        self._evaluated_version = snapshot.version
        self._patience = max(self._patience, 4 * (time.monotonic() - started))
        played = {key: results[key].episodes[self._stats.judged] for key in requests}
        by_task = {key: scores_of(self._spec, episodes) for key, episodes in played.items()}
        means = self._stats.add_evaluation(by_task, self._budget.env_steps)
        self._after_evaluation()
        # A test also plays the first snapshot, if there is a pool.
        game = self._spec.self_play
        opponents = len(game.fixed) + bool(game.pool_size) if game else 1
        steps = max(1, opponents * sum(map(_mean_length, played.values())))
        held = results[next(iter(requests))].wrapper_statistics
        policy = snapshot, {NOTE: held} if held else {}
        traces = {
            f"{task.groups[0]}-{name}" if self._tasks[1:] else name: table
            for task in self._tasks
            for name, table in zip(("best", "worst"), results[task.key].traces, strict=False)
        }
        finished = Finished(policy, mixed(by_task.values()), means, steps, by_task, traces)
        if traces:
            self.on_traces(finished)
        return finished

    def _next_after(self, env_steps: int) -> int:
        interval = self._settings.interval_env_steps
        return (env_steps // interval + 1) * interval


def _mean_length(played: Episodes) -> float:
    return float(played.lengths.sum()) / max(1, len(played.lengths))
