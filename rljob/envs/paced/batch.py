"""A batch whose step ends as soon as any of its simulators has answered."""

import contextlib
import logging
import os
import select
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rljob._runtime.watchdog import HEARTBEAT_SECONDS
from rljob.envs.batched.base import EnvBatch, Group, Step, seeds
from rljob.envs.paced.board import Board
from rljob.envs.paced.link import Notes
from rljob.envs.paced.members import Member, Seat
from rljob.errors import SimulatorError
from rljob.spaces import Tree

log = logging.getLogger(__name__)

_FRUITLESS_STARTS = 3


@dataclass
class _Place:
    member: Member | None = None
    starting: "Future[None] | None" = None
    request: Notes = field(default_factory=dict)
    """What its next request holds, beside the actions."""
    is_stepping: bool = False
    """Its last request was for a step, and not for a reset."""
    is_unwanted: bool = False
    """Its answer will be to a request from before the batch's reset."""
    losses: int = 0
    """Since it last took a step."""


class PacedBatch(EnvBatch):
    """A step has rows for the simulators that have answered, which may be none.

    It takes each policy's lanes and their actions as a pair, and sets to work those simulators
    that are `due` and idle. `make_member` takes a simulator's place in the batch, and `first` is
    the member for place 0 if there is one already.
    """

    due: np.ndarray
    is_paced = True

    def __init__(
        self,
        name: str,
        groups: Mapping[str, Group],
        count: int,
        make_member: Callable[[int], Member],
        timeout: float,
        info_keys: Sequence[str] = (),
        first: Member | None = None,
    ) -> None:
        super().__init__(name, groups, count)
        self.due, self._make_member, self._timeout = np.ones(count, bool), make_member, timeout
        self._seat = Seat(groups, info_keys, Board(groups, count, info_keys), 0)
        self._places = [_Place() for _ in range(count)]
        self._idle, self._asked_at = np.zeros(count, bool), np.full(count, np.inf)
        self._settings: Notes = {}
        self._poll, self._rows = select.poll(), dict[int, int]()
        """By the descriptor that its answers come from."""
        self._started, self._tell_started = os.pipe()
        self._poll.register(self._started, select.POLLIN)
        self._is_closed, self._checked_at = False, time.monotonic()
        self._places[0].member = first

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        """Each simulator is reset when it is first `due`, and started then if it has not been."""
        self._seeds, self.ended = seed.spawn(self.count), np.zeros(self.count, bool)
        for row, place in enumerate(self._places):
            place.request["seed"] = self._next_seed(row)
            place.is_unwanted = place.starting is None and self._asked_at[row] < np.inf
            self._idle[row] = self._asked_at[row] == np.inf
        return {}

    def set_attributes(self, values: Mapping[str, float]) -> None:
        if values and values != self._settings.get("attributes"):
            self._settings = {"attributes": dict(values), "rounded": list(self.rounded)}
            for place in self._places:
                place.request |= self._settings

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        board, self.lost = self._seat.board, []
        for policy, chosen in actions.items():
            if chosen is not None:
                board.put_actions(policy, chosen[0], self._copy(policy, chosen[1]))
        now = time.monotonic()
        for row in np.flatnonzero(self._idle & self.due).tolist():
            self._idle[row], self._asked_at[row] = False, now
            self._ask(row)
        answered = np.array(self._listen(), np.int64)
        self._idle[answered], self._asked_at[answered] = True, np.inf
        if (now := time.monotonic()) - self._checked_at > HEARTBEAT_SECONDS:
            self._checked_at = now
            for row in np.flatnonzero(self._asked_at < now - self._timeout).tolist():
                self._give_up_on(row)
        ended, left_early, dropped_rewards = board.endings
        self.ended.fill(False)
        self.ended[answered] = ended[answered]
        self.left_early, self.dropped_rewards = left_early.any(), dropped_rewards.any()
        return board.steps_of(answered)

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        for place in self._places:
            if place.member:
                place.member.dismiss()
        # One that is still starting is closed by its own thread.
        members = [each.member for each in self._places if each.member and not _is_starting(each)]
        with ThreadPoolExecutor(max(1, len(members))) as threads:
            list(threads.map(lambda member: member.close(), members))
        os.close(self._started)
        for place in self._places:
            if place.starting:
                with contextlib.suppress(Exception):
                    place.starting.result(HEARTBEAT_SECONDS)
        if not any(map(_is_starting, self._places)):
            os.close(self._tell_started)

    def _ask(self, row: int) -> None:
        place = self._places[row]
        if place.member is None or place.member.fileno() not in self._rows:
            return self._start(row)
        request, place.request = place.request, {}
        place.is_stepping = "seed" not in request and not self._seat.board.endings.ended[row]
        try:
            place.member.ask(request)
        except SimulatorError as error:
            self._lose(row, error)

    def _listen(self) -> list[int]:
        answered = []
        for descriptor, _ in self._poll.poll(0 if self.lost else HEARTBEAT_SECONDS * 1000):
            if descriptor == self._started:
                self._take_in(int.from_bytes(os.read(self._started, 4)))
            elif self._hear(row := self._rows[descriptor]):
                answered.append(row)
        return answered

    def _hear(self, row: int) -> bool:
        place = self._places[row]
        assert place.member is not None
        try:
            if self._asked_at[row] == np.inf:
                raise SimulatorError(f"{self.name} ended or wrote while it had no request")
            place.member.hear()
        except SimulatorError as error:
            self._lose(row, error)
            return False
        place.losses *= not place.is_stepping
        if place.is_unwanted:
            self._set_aside(row)
            return False
        return True

    def _start(self, row: int, lost: Member | None = None, is_hung: bool = False) -> None:
        """In a thread, since a simulator may take minutes to start."""
        place, started = self._places[row], Future[None]()

        def start() -> None:
            try:
                if lost:
                    lost.close(is_hung)
                place.member = member = place.member or self._make_member(row)
                member.start()
                member.sit(self._seat._replace(row=row))
                started.set_result(None)
            except Exception as error:
                started.set_exception(error)
            if self._is_closed and place.member:
                place.member.close()
            with contextlib.suppress(OSError):
                os.write(self._tell_started, row.to_bytes(4))

        place.starting, self._idle[row], self._asked_at[row] = started, False, time.monotonic()
        threading.Thread(target=start, name="simulator", daemon=True).start()

    def _take_in(self, row: int) -> None:
        place = self._places[row]
        started, place.starting = place.starting, None
        assert started is not None
        try:
            started.result()
        except SimulatorError as error:
            return self._lose(row, error)
        assert place.member is not None
        self._rows[place.member.fileno()] = row
        self._poll.register(place.member, select.POLLIN)
        self._set_aside(row)

    def _set_aside(self, row: int) -> None:
        self._idle[row], self._asked_at[row], self._places[row].is_unwanted = True, np.inf, False

    def _give_up_on(self, row: int) -> None:
        silence = f"{self.name} was silent for actors.stepTimeoutSeconds"
        if self._places[row].starting:
            raise SimulatorError(f"{silence} while it started")
        self._lose(row, SimulatorError(silence), is_hung=True)

    def _lose(self, row: int, error: SimulatorError, is_hung: bool = False) -> None:
        place = self._places[row]
        place.losses += 1
        if place.losses > _FRUITLESS_STARTS:
            raise error
        log.warning("simulator %d starts again, and its episode is lost: %s", row, error)
        for descriptor in [each for each, own in self._rows.items() if own == row]:
            del self._rows[descriptor]
            self._poll.unregister(descriptor)
        lost, place.member, place.is_unwanted = place.member, None, False
        place.request = self._settings | {"seed": self._next_seed(row)}
        self.lost.append(row)
        self._start(row, lost, is_hung)

    def _next_seed(self, row: int) -> Any:
        return seeds(self._seeds[row].spawn(1)[0], 1)[0]


def _is_starting(place: _Place) -> bool:
    return place.starting is not None and not place.starting.done()
