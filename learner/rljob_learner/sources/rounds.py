"""Experience in rounds: one unroll from each actor, collected with the newest weights."""

import logging
import time

from rljob.spec.job import Actors
from rljob_learner.actors.lobby import Lobby
from rljob_learner.actors.pool import ActorPool
from rljob_learner.actors.streams.session import ActorSession, Arrived
from rljob_proto.messages import Experience

log = logging.getLogger(__name__)

_LEAST_STRAGGLER_SECONDS = 10
# Actors start at different times, and make their environments in their first round.
_LEAST_FIRST_SECONDS = 60


class _Round:
    def __init__(self, size: int) -> None:
        self.size = size
        """How many unrolls it waits for. An actor that joins may fill a place that is vacant."""
        self.awaited: dict[ActorSession, int] = {}
        """With their slots."""
        self.arrived: list[tuple[int, Arrived]] = []
        self.started = self.heard_at = time.monotonic()
        self.first_seconds = 0.0

    @property
    def vacancies(self) -> int:
        return max(1, self.size) - len(self.awaited) - len(self.arrived)


class RoundSource:
    """Gives a round's unrolls in the order of their actors' slots, so that a run repeats.

    The first round waits for this learner's share of the actors, and no later one does.
    """

    def __init__(self, pool: ActorPool, lobby: Lobby, settings: Actors) -> None:
        self._pool, self._lobby = pool, lobby
        self._straggler_seconds = settings.straggler_seconds
        share = min(settings.total // pool.slots.learners, pool.context.most_actors)
        self._round: _Round | None = None
        self._first_size: int | None = int(share)
        self._carries_on = pool.budget.env_steps > 0
        """The job may have been scaled down since its manifest was written."""
        self._late: set[ActorSession] = set()
        """They still collect for a round that has ended."""
        self._overdue: list[Arrived] = []
        """What those have since sent. It is trained on with the round that is under way."""
        self._changes: int | None = None
        self._warned = False

    def __call__(self, wait: bool) -> list[Experience]:
        pool = self._pool
        if pool.budget.spent:
            self._lobby.receive(wait=True)
            return []
        self._sort_arrivals()
        current = self._round = self._round or self._begin()
        self._fill(current)
        if current.awaited or current.vacancies > 0:
            self._lobby.receive(wait=True)
            self._sort_arrivals()
        # An evaluation is judged first, since it may end the run.
        if pool.evaluations.results or not self._is_over(current):
            return []
        self._late |= current.awaited.keys()
        self._round = self._first_size = None
        in_order = (arrived for _, arrived in sorted(current.arrived, key=lambda each: each[0]))
        overdue, self._overdue = self._overdue, []
        return [pool.unrolls.consume(arrived) for arrived in (*overdue, *in_order)]

    def _begin(self) -> _Round:
        self._changes = None
        self._late &= self._pool.slots.keys()
        return _Round(max(self._first_size or 0, len(self._pool.slots) - len(self._late)))

    def _fill(self, current: _Round) -> None:
        pool = self._pool
        if self._changes == pool.slots.changes:
            return
        self._changes = pool.slots.changes
        for session in current.awaited.keys() - pool.slots.keys():
            del current.awaited[session]
            current.size -= 1
        busy = {*current.awaited, *self._late, *(each.session for _, each in current.arrived)}
        free = [session for session in pool.slots if session not in busy]
        if free and not (current.awaited or current.arrived):
            current.started = time.monotonic()
        for session in free[: max(0, current.vacancies)]:
            current.awaited[session], current.heard_at = pool.slots[session], time.monotonic()
            pool.granter.grant(session, together=max(1, current.size))

    def _sort_arrivals(self) -> None:
        current = self._round
        while self._pool.unrolls:
            arrived = self._pool.unrolls.popleft()
            if current and arrived.session in current.awaited:
                current.heard_at = time.monotonic()
                current.first_seconds = current.first_seconds or current.heard_at - current.started
                current.arrived.append((current.awaited.pop(arrived.session), arrived))
            else:
                self._late.discard(arrived.session)
                self._changes = None
                self._overdue.append(arrived)

    def _is_over(self, current: _Round) -> bool:
        if not current.awaited and current.vacancies <= 0:
            return True
        if any(session.evaluating for session in current.awaited):
            current.heard_at = time.monotonic()
        if self._straggler_seconds is None:
            current.heard_at = max([current.heard_at, *(s.working_at for s in current.awaited)])
        patience = self._straggler_seconds or max(_LEAST_STRAGGLER_SECONDS, current.first_seconds)
        if self._first_size is not None and (current.awaited or not self._carries_on):
            patience = max(patience, _LEAST_FIRST_SECONDS)
        if not current.arrived or time.monotonic() - current.heard_at < patience:
            return False
        if not self._warned:
            self._warned = True
            log.warning(
                "a round goes on with %d of %d actors, after waiting %.3g s for the rest: "
                "actors.stragglerSeconds sets that wait",
                len(current.arrived),
                current.size,
                patience,
            )
        return True
