"""One actor's stream as the learner sees it, apart from any transport."""

import itertools
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from rljob.envs.agents import agents_from_json, state_from_json
from rljob.rollout.episodes import Episodes, Starts
from rljob_learner.actors.context import RunContext
from rljob_learner.actors.inference_session import InferenceSession
from rljob_learner.self_play.pool import OpponentPool
from rljob_learner.sources.base import EnvSpec, Experience
from rljob_learner.trainer import Trainer
from rljob_learner.weights.snapshot import Encoding, Snapshot
from rljob_proto import PROTOCOL_VERSION
from rljob_proto.experience import UnrollCodec
from rljob_proto.summaries import read_episodes, read_starts, read_statistics
from rljob_proto.v1 import stream_pb2 as pb

Outgoing = pb.LearnerMessage | Future[list[bytes]]
"""A message, or weights that are being serialised. What is sent after them waits for them."""

_NAME_LENGTH = 100
_numbers = itertools.count()


class Joined(NamedTuple):
    session: "ActorSession"
    env: EnvSpec


class Arrived(NamedTuple):
    session: "ActorSession"
    experience: Experience
    starts: Starts
    """Those of the judged policy."""
    last_credit: bool
    dropped_rewards: bool = False


class Evaluated(NamedTuple):
    session: "ActorSession"
    episodes: dict[str, Episodes]
    wrapper_statistics: str
    ends_stream: bool


class Failed(NamedTuple):
    message: str
    invalid_job: bool
    recoverable: bool
    actor: str


class Left(NamedTuple):
    session: "ActorSession"


Event = Joined | Arrived | Evaluated | Failed | Left


class ActorSession:
    """`read` runs on the transport's thread and all else on the learner's.

    No field is written by both at once: the learner's side raises an allowance before it sends the
    message that lets the actor use it.
    """

    def __init__(self, send: Callable[[Outgoing], None], refuse: Callable[[str], None]) -> None:
        self.send, self.refuse = send, refuse
        self.number = next(_numbers)
        self.identity = ""
        self.granted = self.received = 0
        self.evaluating = False
        self.context: RunContext | None = None
        self._hello: pb.Hello | None = None
        self._weights: tuple[int, bool] | None = None
        """The version that was sent last, and whether it was rounded."""
        self._opponents: set[int] = set()
        """Those that it has been sent."""
        self._codecs: dict[str, UnrollCodec] = {}
        self._inference: InferenceSession | None = None

    @property
    def name(self) -> str:
        return "an actor" if self._hello is None else f"the actor {self.identity!r}"

    def welcome(self, context: RunContext, slot: int, restart: int, trainer: Trainer) -> None:
        welcome = pb.Welcome(slot=slot, restart=restart, late_rewards=trainer.late_rewards)
        welcome.wrapper_statistics = trainer.wrapper_statistics
        welcome.MergeFrom(context.welcome)
        self._codecs = {
            name: UnrollCodec(unroll_spec) for name, unroll_spec in context.unroll_specs.items()
        }
        if context.central and self._hello:
            welcome.halves = self._hello.halves and context.central.pays_to_halve
            self._inference = InferenceSession(context.central, welcome.halves, self.send)
        self.context = context
        self.send(pb.LearnerMessage(welcome=welcome))

    def grant(
        self, snapshot: Snapshot, rank: int, actors: int, scheduled: dict[str, float]
    ) -> None:
        self._send_weights(snapshot, exact=False)
        if self._inference:
            self._inference.place(rank, actors)
        self.granted += 1
        credit = pb.Credit(rank=rank, actors=actors, scheduled=scheduled)
        if pool := self._send_opponents():
            credit.opponents.update(pool.shares())
        self.send(pb.LearnerMessage(credit=credit))

    def evaluate(self, snapshot: Snapshot, index: int) -> None:
        self._send_weights(snapshot, exact=True)
        self._send_opponents()
        self.evaluating = True
        self.send(pb.LearnerMessage(evaluate=pb.Evaluate(index=index)))

    def read(self, message: pb.ActorMessage) -> Event | None:
        """Raises ValueError for a message that is malformed or out of turn."""
        kind = message.WhichOneof("kind")
        if kind == "failure":
            told = message.failure
            return Failed(
                told.message, told.invalid_job, told.recoverable, told.name[:_NAME_LENGTH]
            )
        if kind == "hello" and self._hello is None:
            return self._read_hello(message.hello)
        if self._inference and kind == "question":
            if self.evaluating if message.question.evaluating else self.received < self.granted:
                self._inference.request(message.question)
                return None
        elif self.context and kind == "experience" and self.received < self.granted:
            return self._read_experience(message.experience, self.context)
        elif self.context and kind == "evaluation" and self.evaluating:
            self.evaluating = False
            played = message.evaluation
            keys = self.context.evaluation_info_keys if self._hello and self._hello.revision else 0
            episodes = read_episodes(played.episodes, self.context.policies, keys)
            return Evaluated(self, episodes, played.wrapper_statistics, played.ends_stream)
        raise ValueError(f"{kind or 'a message of no known kind'} came out of turn")

    def _send_weights(self, snapshot: Snapshot, exact: bool) -> None:
        assert self._hello is not None
        rounded = self._hello.bfloat16 and not exact
        if self._weights not in ((snapshot.version, False), (snapshot.version, rounded)):
            encoding = Encoding(
                network=self._inference is None,
                unused=self._hello.revision < 1,
                bfloat16=rounded,
                frozen=self._weights is None,
            )
            self._weights = (snapshot.version, rounded)
            self.send(snapshot.chunks(encoding))

    def _send_opponents(self) -> OpponentPool | None:
        if pool := self.context and self.context.opponents:
            for number in sorted(pool.messages.keys() - self._opponents):
                ready: Future[list[bytes]] = Future()
                ready.set_result(pool.messages[number])
                self.send(ready)
            self._opponents = set(pool.messages)
        return pool or None

    def _read_hello(self, hello: pb.Hello) -> Joined:
        self._hello, self.identity = hello, hello.name[:_NAME_LENGTH]
        if hello.protocol_version != PROTOCOL_VERSION:
            raise ValueError(
                f"the actor speaks protocol version {hello.protocol_version}, "
                f"and the learner {PROTOCOL_VERSION}"
            )
        env = EnvSpec(agents_from_json(hello.agents), 1 + hello.same_step_autoreset)
        if hello.state_space:
            state_from_json(hello.state_space)
            env = env._replace(state_space=hello.state_space)
        return Joined(self, env if hello.revision else env._replace(revision=0))

    def _read_experience(self, message: pb.Experience, context: RunContext) -> Arrived:
        if set(message.unrolls) != set(self._codecs):
            raise ValueError("the unrolls are not those of the job's policies")
        if self._weights is None or message.weights_version > self._weights[0]:
            raise ValueError("the unroll claims weights that were never sent")
        places = {name: buffers.next_place() for name, buffers in context.buffers.items()}
        if self._inference:
            version, unrolls = self._inference.finish(message, places)
        else:
            version = message.weights_version
            unrolls = {n: c.read(message.unrolls[n], places[n]) for n, c in self._codecs.items()}
        statistics = {
            name: read_statistics(message.unrolls[name], like)
            for name, like in context.statistics.items()
        }
        episodes = read_episodes(message.episodes, context.policies, context.info_keys)
        starts = read_starts(
            message.episodes[context.judged], len(episodes[context.judged].returns)
        )
        for buffers in context.buffers.values():
            buffers.advance()
        self.received += 1
        experience = Experience(
            unrolls, self.number, version, statistics, episodes, (), message.wrapper_statistics
        )
        return Arrived(self, experience, starts, message.last_credit, message.dropped_rewards)
