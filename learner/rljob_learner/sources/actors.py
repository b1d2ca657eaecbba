"""Experience from actors, which collect it while the learner trains."""

from collections.abc import Callable, Sequence

from rljob._runtime.stopwatch import Stopwatch
from rljob_learner.actors.pool import ActorPool
from rljob_learner.sources.base import POLL_SECONDS, EnvSpec, Experience, Source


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
            self._receive(POLL_SECONDS)
        return self._pool.env_spec

    def next(self, wait: bool) -> Sequence[Experience]:
        pool = self._pool
        self._stopwatch.switch("sending")
        pool.grant_credit()
        if not pool.queue:
            self._receive(POLL_SECONDS if wait else 0)
        return [pool.take() for _ in range(min(1, len(pool.queue)) if wait else len(pool.queue))]

    def _receive(self, timeout: float) -> None:
        self._stopwatch.switch("waiting")
        self._before_waiting()
        self._pool.poll(timeout)
