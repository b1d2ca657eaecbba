"""The two kinds of process that a paced batch is made of: a worker, and a simulator's program."""

import contextlib
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import psutil

from rljob.envs.batched.base import Group, as_list
from rljob.envs.description import Description
from rljob.envs.make import make_one
from rljob.envs.paced.board import Board
from rljob.envs.paced.link import Notes
from rljob.envs.paced.nursery import Nursery, end_group
from rljob.envs.paced.stepping import Stepper
from rljob.envs.paced.worker import SHOW_STACK
from rljob.envs.programs.env import ProgramEnv
from rljob.errors import InputError, SimulatorError, TrainingError
from rljob.spec.sections.agents import Environment

_EXIT_SECONDS, _STACK_SECONDS = 5, 0.2
_KINDS = {"InputError": InputError, "TrainingError": TrainingError}


class Seat(NamedTuple):
    """Where a member plays."""

    groups: Mapping[str, Group]
    info_keys: Sequence[str]
    board: Board
    row: int


class Member(ABC):
    """Only `start`, `sit` and `close` may wait. A SimulatorError means that it is lost."""

    @abstractmethod
    def start(self) -> None:
        """Makes its simulator, unless that has been done."""

    @abstractmethod
    def sit(self, seat: Seat) -> None: ...

    @abstractmethod
    def fileno(self) -> int:
        """It is readable once `hear` has something to read."""

    @abstractmethod
    def ask(self, request: Notes) -> None:
        """Sends the actions that are on the board, with a request as `Stepper` takes it."""

    @abstractmethod
    def hear(self) -> None:
        """Puts the answer on the board."""

    @abstractmethod
    def dismiss(self) -> None:
        """Asks it to end. Any thread may call it, at any time."""

    @abstractmethod
    def close(self, is_hung: bool = False) -> None: ...


class Worker(Member):
    def __init__(
        self,
        nursery: Nursery,
        environment: Environment,
        index: int,
        seed: int,
        wants_state: bool = False,
        rounded: Collection[str] = (),
    ) -> None:
        self._name, self._link, self._pid = environment.name, nursery.fork(), 0
        self._making = {
            "environment": environment.model_dump_json(by_alias=True),
            **{"index": index, "seed": seed, "wants_state": wants_state, "rounded": [*rounded]},
        }
        self.description: Description | None = None
        self._has_joined = self.normalizes = False
        """A wrapper keeps running statistics of its observations, which no other process sees."""

    @property
    def own_bytes(self) -> int:
        """The memory that one more like it would take."""
        process = psutil.Process(self._pid)
        family = (process, *process.children(recursive=True))
        return sum(each.memory_full_info().uss for each in family)

    def start(self) -> None:
        if self.description is None:
            self._pid = self._receive()["pid"]
            self._send(b"", self._making)
            self.description = Description(**self._receive())

    def sit(self, seat: Seat) -> None:
        groups, keys, self._board, self._row = seat
        self.join(groups, keys)
        self._actions = self._board.action_rows[self._row]
        self._answer = self._board.answer_rows[self._row]

    def join(self, groups: Mapping[str, Group], info_keys: Sequence[str]) -> None:
        """Tells it which policy has which agents, unless that has been done."""
        if not self._has_joined:
            each = {name: group.to_json() for name, group in groups.items()}
            self._send(b"", {"groups": each, "info_keys": info_keys})
            self.normalizes, self._has_joined = self._receive()["normalizes"], True

    def fileno(self) -> int:
        return self._link.fileno()

    def ask(self, request: Notes) -> None:
        self._send(self._actions, request)

    def hear(self) -> None:
        self._board.put_notes(self._row, self._receive(self._answer))

    def dismiss(self) -> None:
        self._link.finish()

    def close(self, is_hung: bool = False) -> None:
        self.dismiss()
        if is_hung and self._pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, SHOW_STACK)
            time.sleep(_STACK_SECONDS)
        else:
            self._link.await_end(_EXIT_SECONDS)
        if pid := self._pid:
            self._pid = 0
            end_group(pid)
            # Its port or its licence is free only once it has gone.
            self._link.await_end(_EXIT_SECONDS)
        self._link.close()

    def _send(self, row: object, notes: Notes) -> None:
        try:
            self._link.send(row, notes)
        except OSError:
            raise self._ended() from None

    def _receive(self, row: object = b"") -> Notes:
        try:
            notes = self._link.receive(row)
        except (EOFError, OSError, ValueError):
            raise self._ended() from None
        if "error" in notes:
            raise _KINDS.get(notes["kind"], SimulatorError)(notes["error"].strip())
        return notes

    def _ended(self) -> SimulatorError:
        return SimulatorError(f"the process of {self._name} crashed or was killed")


class Program(Member):
    """A program with no wrappers is a process already, and needs no worker."""

    def __init__(self, environment: Environment, index: int, env: ProgramEnv | None = None) -> None:
        self._environment, self._index, self._env = environment, index, env

    def start(self) -> None:
        self._env = self._env or make_one(self._environment, self._index)

    def sit(self, seat: Seat) -> None:
        groups, _, self._board, self._row = seat
        [(self._policy, self._group)] = groups.items()
        self._stepper = Stepper(self._environment, self._env, groups, self._board, self._row)

    def fileno(self) -> int:
        assert self._env is not None
        return self._env.fileno()

    def ask(self, request: Notes) -> None:
        assert self._env is not None
        self._request, stepper = request, self._stepper
        stepper.prepare(request)
        if "seed" in request or stepper.envs.ended[0]:
            self._env.begin_reset(stepper.first_seed(request))
        else:
            [action] = as_list(self._group.action_space, stepper.actions()[self._policy])
            self._env.begin_step(action)

    def hear(self) -> None:
        self._board.put_notes(self._row, self._stepper.answer(self._request))

    def dismiss(self) -> None:
        if self._env:
            self._env.begin_close()

    def close(self, is_hung: bool = False) -> None:
        if self._env:
            self._env.close(at_once=is_hung)
