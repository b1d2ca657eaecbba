"""One actor's stream as the learner sees it, apart from any transport."""

import functools
import itertools
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from rljob.envs.agents import agents_from_json, state_from_json
from rljob.errors import JOURNAL
from rljob.rollout.episodes import Episodes
from rljob_learner.actors.inference.session import InferenceSession
from rljob_learner.actors.streams.context import RunContext
from rljob_learner.training.env_spec import EnvSpec
from rljob_learner.weights.parcel import Parcel
from rljob_learner.weights.snapshot import Encoding, Snapshot
from rljob_proto import MISMATCH, PROTOCOL_VERSION, messages

Outgoing = messages.FromLearner | Parcel
"""What is sent after a parcel waits for it."""

_NAME_LENGTH, _REFUSAL_LENGTH, _REMARK_LENGTH, _PROVENANCE_LENGTH = 100, 300, 4000, 2**17
_numbers = itertools.count()


class Joined(NamedTuple):
    session: "ActorSession"
    env: EnvSpec


class Arrived(NamedTuple):
    session: "ActorSession"
    experience: messages.Experience
    broken_stream: int | None = None
    """The `number` that the session had, if these unrolls do not continue its last."""


class Evaluated(NamedTuple):
    session: "ActorSession"
    episodes: Mapping[str, Episodes]
    wrapper_statistics: str
    refusal: str = ""
    asked: messages.Evaluate | None = None
    """The very object that it answers."""
    traces: Sequence[str] = ()


class Left(NamedTuple):
    session: "ActorSession"


Event = Joined | Arrived | Evaluated | Left | messages.Failure


class ActorSession:
    """`read` runs on the transport's thread and all else on the learner's.

    No field is written by both at once: the learner's side raises an allowance before it sends the
    message that lets the actor use it. `send` takes any number of `Outgoing`.
    """

    def __init__(self, send: Callable[..., None], refuse: Callable[[str], None]) -> None:
        self.send, self.refuse = send, refuse
        self.number = next(_numbers)
        """The same for as long as each unroll continues the last."""
        self.identity = self.group = self.provenance = ""
        self.granted = self.received = 0
        self.working_at = 0.0
        """When it last said that its simulators are answering."""
        self.seat, self.lends_environments = 0, False
        self._asked: deque[messages.Evaluate] = deque()
        self.context: RunContext | None = None
        self._hello: messages.Hello | None = None
        self._weights: tuple[int, bool] | None = None
        """The version that was sent last, and whether it was rounded."""
        self._newest = -1
        """Of all the versions that were sent."""
        self._opponents: set[int] = set()
        """Those that it has been sent."""
        self._inference: InferenceSession | None = None

    @property
    def name(self) -> str:
        return "an actor" if self._hello is None else f"the actor {self.identity!r}"

    @property
    def evaluating(self) -> bool:
        return bool(self._asked)

    @property
    def is_idle(self) -> bool:
        return self.granted == self.received and not self.evaluating

    def welcome(self, context: RunContext, slot: int, restart: int, statistics: str) -> None:
        self.context, welcome = context, context.welcome
        if server := context.inference:
            self._inference = InferenceSession(server, welcome.envs, context.lanes, self.send)
        self.send(welcome._replace(slot=slot, restart=restart, wrapper_statistics=statistics))

    def grant(
        self, snapshot: Snapshot, rank: int, actors: int, scheduled: dict[str, float]
    ) -> None:
        if self._inference:
            self._inference.place(rank, actors)
        self.granted += 1
        pool = self.context and self.context.opponents
        credit = messages.Credit(rank, actors, scheduled, pool.shares() if pool else {})
        self.send(*self._new_weights(snapshot, exact=False), *self._new_opponents(), credit)

    def evaluate(self, snapshot: Snapshot, asked: messages.Evaluate) -> None:
        self._asked.append(asked)
        if asked.test_seconds:
            # Stored weights may have the version of others, so none count as sent.
            weights, self._weights = [self._parcel(snapshot, rounded=False)], None
        else:
            weights = self._new_weights(snapshot, exact=True)
        self.send(*weights, *self._new_opponents(), asked)

    def read(self, message: messages.FromActor) -> Event | None:
        """Raises ValueError for a message that is malformed or out of turn."""
        has_credit = self.received < self.granted
        match message:
            case messages.Experience() if self.context and has_credit:
                return self._read_experience(message, self.context)
            case messages.Question() if self._inference and (has_credit or self.evaluating):
                self._inference.request(message)
                return None
            case messages.Working() if has_credit:
                self.working_at = time.monotonic()
                return None
            case messages.Evaluation() if self.evaluating:
                refusal = message.refusal[-_REFUSAL_LENGTH:]
                played = message.episodes, message.wrapper_statistics
                return Evaluated(self, *played, refusal, self._asked.popleft(), message.traces)
            case messages.Remark():
                _remark(message.text[:_REMARK_LENGTH])
                return None
            case messages.Hello() if self._hello is None:
                return self._read_hello(message)
            case messages.Failure():
                name, group = message.name[:_NAME_LENGTH], message.group[:_NAME_LENGTH]
                return message._replace(name=name, group=group)
        raise ValueError(f"{type(message).__name__.lower()} came out of turn")

    def _new_weights(self, snapshot: Snapshot, exact: bool) -> list[Parcel]:
        assert self._hello is not None
        rounded = self._hello.bfloat16 and not exact
        if self._weights in ((snapshot.version, False), (snapshot.version, rounded)):
            return []
        self._weights = (snapshot.version, rounded)
        return [self._parcel(snapshot, rounded)]

    def _parcel(self, snapshot: Snapshot, rounded: bool) -> Parcel:
        encoding = Encoding(self._inference is None, rounded, frozen=self._newest < 0)
        self._newest = max(self._newest, snapshot.version)
        return snapshot.parcel(encoding)

    def _new_opponents(self) -> list[Parcel]:
        if not (self.context and self.context.opponents):
            return []
        parcels = self.context.opponent_parcels()
        new, self._opponents = parcels.keys() - self._opponents, set(parcels)
        return [parcels[number] for number in sorted(new)]

    def _read_hello(self, hello: messages.Hello) -> Joined | messages.Failure:
        self._hello, self.identity = hello, hello.name[:_NAME_LENGTH]
        if hello.protocol_version != PROTOCOL_VERSION:
            mismatch = MISMATCH.format(hello.protocol_version, PROTOCOL_VERSION)
            self.refuse(mismatch)
            # It ends the job if it repeats while no other actor's steps arrive.
            return messages.Failure(
                mismatch, invalid_job=True, recoverable=True, name=self.identity
            )
        if hello.state_space:
            state_from_json(hello.state_space)
        agents, lanes = agents_from_json(hello.agents), 1 + hello.same_step_autoreset
        self.group, integers = hello.group[:_NAME_LENGTH], tuple(hello.integer_attributes)
        self.seat, self.lends_environments = hello.seat, hello.lends_environments
        self.provenance = hello.provenance[:_PROVENANCE_LENGTH]
        env = EnvSpec(agents, lanes, hello.state_space, integers, self.group, hello.task)
        return Joined(self, env)

    def _read_experience(self, message: messages.Experience, context: RunContext) -> Arrived:
        version, unrolls = message.weights_version, message.unrolls
        if version > self._newest:
            raise ValueError("the unroll claims weights that were never sent")
        if self._inference:
            version, specs = self._inference.finish(), context.expected.unroll_specs
            unrolls = {
                n: self._inference.with_state(n, each, specs[n]) for n, each in unrolls.items()
            }
        self.received, broken = self.received + 1, None
        if message.breaks_unrolls:
            broken, self.number = self.number, next(_numbers)
        experience = message._replace(
            weights_version=version, unrolls=unrolls, stream=self.number, group=self.group
        )
        return Arrived(self, experience, broken)


@functools.lru_cache(maxsize=256)
def _remark(text: str) -> None:
    """Once, although every actor may say the same."""
    JOURNAL.warning("an actor: %s", text)
