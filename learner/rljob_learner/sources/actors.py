"""Experience from actors, which collect it while the learner trains."""

from collections.abc import Callable, Sequence

from rljob._runtime.stopwatch import Stopwatch
from rljob_learner.actors.pool import ActorPool
from rljob_learner.budget import Budget
from rljob_learner.sources.base import POLL_SECONDS, EnvSpec, Experience, Source
from rljob_learner.sources.rounds import RoundSource


class ActorSource(Source):
    """`before_waiting` lets actors in the same thread take their turn."""

    def __init__(
        self,
        pool: ActorPool,
        stopwatch: Stopwatch,
        before_waiting: Callable[[], None] = lambda: None,
    ) -> None:
        self._pool, self._stopwatch, self._before_waiting = pool, stopwatch, before_waiting

    def env_spec(self) -> EnvSpec | None:
        if self._pool.env_spec is None:
            self.receive(POLL_SECONDS)
        return self._pool.env_spec

    def next(self, wait: bool) -> Sequence[Experience]:
        pool = self._pool
        self._stopwatch.switch("sending")
        pool.grant_credit()
        if not pool.queue:
            self.receive(POLL_SECONDS if wait else 0)
        count = min(1, len(pool.queue)) if wait else len(pool.queue)
        return [pool.take(pool.queue.popleft()) for _ in range(count)]

    def in_rounds(self, budget: Budget, actors: int, straggler_seconds: float | None) -> Source:
        return RoundSource(self._pool, self.receive, budget, actors, straggler_seconds)

    def receive(self, timeout: float) -> None:
        """Handles the actors' messages, after waiting up to `timeout` for the first."""
        self._stopwatch.switch("waiting")
        self._before_waiting()
        self._pool.poll(timeout)
