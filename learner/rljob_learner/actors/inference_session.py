"""The questions of an actor that has no network, on their way to the inference server and back."""

import time
from collections.abc import Callable
from functools import partial

import optree
import torch

from rljob.algorithms.base import positions
from rljob.connectors import Outputs
from rljob.data.unroll import Unroll
from rljob.data.unroll_spec import UnrollSpec
from rljob.rollout.local_act import opposing_positions
from rljob_learner.actors.inference import InferenceServer, Request
from rljob_proto.messages import Answer, Question


class InferenceSession:
    """The transport's thread asks, and the inference's answers.

    `envs` bounds the rows of a question, and `lanes` has each policy's number in training.
    """

    def __init__(
        self,
        server: InferenceServer,
        envs: int,
        lanes: dict[str, int],
        send: Callable[[Answer], None],
    ) -> None:
        self._server, self._envs, self._lanes, self._send = server, envs, lanes, send
        self._asked = self._answered = 0
        self._place: tuple[int, int] | None = None
        self._version: int | None = None
        self.place(0, 1)

    def place(self, rank: int, actors: int) -> None:
        """Tells where the actor stands among all."""
        if self._place != (rank, actors):
            self._place = rank, actors
            self._positions = {
                n: positions(count, rank, actors) for n, count in self._lanes.items()
            }

    def request(self, question: Question) -> None:
        """Raises ValueError for one that is malformed, or one too many."""
        # Each half of an actor has a question out for each policy, and an opponent may have one.
        if self._asked - self._answered > 2 * len(self._lanes):
            raise ValueError("a question came out of turn")
        network = self._server.network(question.policy, question.evaluating, question.opponent)
        inputs = network.checked(question.inputs, self._envs)
        rows, trains = len(inputs.first), question.opponent is None and not question.evaluating
        own = None if question.opponent is None else opposing_positions(rows)
        if trains:
            own = self._positions[question.policy]
            if len(question.lanes) != rows or max(question.lanes) >= len(own):
                raise ValueError("a question's lanes are not the actor's")
            own = own if rows == len(own) else torch.from_numpy(own.numpy().take(question.lanes))
        self._asked += 1
        respond = partial(self._respond, question.ticket, trains)
        self._server.submit(Request(network, inputs, own, respond, time.monotonic()))

    def finish(self) -> int:
        """The version of the oldest weights that acted in an unroll, which has now arrived."""
        version, self._version = self._version, None
        return self._server.version if version is None else version

    def _respond(self, ticket: int, trains: bool, outputs: Outputs, version: int) -> None:
        if trains and self._version is None:
            self._version = version
        self._answered += 1
        self._send(answer_of(outputs, ticket))


def answer_of(outputs: Outputs, ticket: int = 0) -> Answer:
    action, state = map(optree.tree_leaves, outputs[:2])
    return Answer(ticket, action, state, outputs.extras)


def with_nested_state(unroll: Unroll, unroll_spec: UnrollSpec) -> Unroll:
    """An actor with no network knows only the leaves."""
    structure = optree.tree_structure(unroll_spec.example.state)
    return unroll._replace(state=structure.unflatten(optree.tree_leaves(unroll.state)))
