"""A worker's process: one simulator, which answers an actor's requests until the link ends."""

import contextlib
import faulthandler
import os
import signal
from typing import Any

from rljob._runtime.user_code.imports import explain
from rljob._runtime.user_code.isolation import Isolation
from rljob.envs.batched.base import Group
from rljob.envs.description import describe
from rljob.envs.make import make_one
from rljob.envs.paced.board import Board
from rljob.envs.paced.link import Link, Notes
from rljob.envs.paced.stepping import Stepper
from rljob.envs.simulators.mujoco import stop_timers
from rljob.errors import InputError, TrainingError
from rljob.spec.sections.agents import Environment

SHOW_STACK = signal.SIGUSR1


def serve(link: Link) -> None:
    faulthandler.enable(all_threads=False)
    faulthandler.register(SHOW_STACK, all_threads=False)
    with contextlib.ExitStack() as made, contextlib.suppress(EOFError, ConnectionError):
        link.send(notes={"pid": os.getpid()})
        asked = link.receive()
        environment = Environment.model_validate_json(asked["environment"])
        Isolation().seed(asked["seed"])
        with _reporting(link):
            env = made.enter_context(contextlib.closing(make_one(environment, asked["index"])))
            stop_timers()
            link.send(
                notes=describe(environment, env, asked["wants_state"], asked["rounded"])._asdict()
            )
        _play(link, environment, env)


def _play(link: Link, environment: Environment, env: Any) -> None:
    asked = link.receive()
    groups = {name: Group.from_json(each) for name, each in asked["groups"].items()}
    board = Board(groups, 1, asked["info_keys"])
    [actions], [answer] = board.action_rows, board.answer_rows
    with _reporting(link):
        stepper = Stepper(environment, env, groups, board, 0)
    link.send(notes={"normalizes": bool(stepper.envs.normalizers)})
    while True:
        request = link.receive(actions)
        try:
            notes = _answer(stepper, request)
        except Exception:
            with _reporting(link):
                raise
        link.send(answer, notes)


def _answer(stepper: Stepper, request: Notes) -> Notes:
    if "seed" in request:
        Isolation().seed(request["seed"])
    stepper.prepare(request)
    return stepper.answer(request)


@contextlib.contextmanager
def _reporting(link: Link) -> Any:
    """An error is the worker's last message."""
    try:
        yield
    except Exception as error:
        kind = type(error).__name__ if isinstance(error, InputError | TrainingError) else ""
        link.send(notes={"error": explain(error), "kind": kind})
        raise EOFError from None
