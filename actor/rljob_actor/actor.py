"""The actor's side of the protocol, apart from any transport."""

import os
import socket
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rljob._runtime.imports import explain
from rljob._runtime.stopwatch import Stopwatch
from rljob.errors import InputError, TrainingError
from rljob.spec import RLJob
from rljob.spec.experiment import split_targets
from rljob_actor.remote_inference import Exchange, RemoteInference
from rljob_actor.sampler import SamplerContext
from rljob_actor.simulators import Simulators
from rljob_proto import PROTOCOL_VERSION, REVISION, weights
from rljob_proto.v1 import stream_pb2 as pb

if TYPE_CHECKING:
    from rljob_actor.local_inference import LocalInference


class Actor:
    """`heartbeat` is called whenever the simulator has answered."""

    def __init__(
        self, job: RLJob, heartbeat: Callable[[], None] = lambda: None, beside_learner: bool = False
    ) -> None:
        self._spec, self.heartbeat = job.spec, heartbeat
        self._context = SamplerContext(Simulators(job.spec), heartbeat, beside_learner)
        self._bfloat16 = False
        self.delivered = 0
        """Unrolls since the last hello."""
        self._kind: type[LocalInference | RemoteInference] = RemoteInference
        if job.spec.actors.inference == "local":
            # Only this kind needs torch.
            from rljob_actor import local_inference

            self._kind = local_inference.LocalInference
            self._bfloat16 = local_inference.LocalInference.acts_in_bfloat16(job.spec)
        self._sampler: LocalInference | RemoteInference | None = None
        self._exchange: Exchange[pb.ActorMessage] | None = None
        self._deferred: deque[pb.LearnerMessage] = deque()
        self._place = pb.Credit()
        self._chunks: list[pb.WeightsChunk] = []
        self._unloaded: list[pb.WeightsChunk] = []
        self._version: int | None = None
        self._credit = 0
        self._stream_is_over = False
        self.env_steps = self.unrolls = 0
        self.stopwatch = Stopwatch(("waiting", "simulating", "inferring", "sending", "evaluating"))

    @property
    def has_credit(self) -> bool:
        return self._credit > 0 and not (self._exchange or self._stream_is_over)

    def hello(self) -> pb.ActorMessage:
        hello = pb.Hello(protocol_version=PROTOCOL_VERSION, revision=REVISION, name=_name())
        hello.bfloat16 = self._bfloat16
        self._context.simulators.describe(hello)
        return pb.ActorMessage(hello=hello)

    def receive(self, message: pb.LearnerMessage) -> list[pb.ActorMessage]:
        """Returns what is to be sent in reply."""
        replies = []
        if message.HasField("answer"):
            replies += self._resume(message.answer)
        else:
            self._deferred.append(message)
        while self._deferred and not self._exchange:
            replies += self._handle(self._deferred.popleft())
        return replies

    def collect(self) -> list[pb.ActorMessage]:
        """Spends one unit of credit. Returns the unroll, or the first requests towards it."""
        self._credit -= 1
        self._exchange = self._unroll()
        return self._resume(None)

    def disconnect(self) -> None:
        """Keeps the environments, which the next learner will have reset."""
        self._sampler = self._exchange = None
        self._chunks, self._unloaded, self._version, self._credit = [], [], None, 0
        self._deferred.clear()
        self.delivered, self._stream_is_over = 0, False
        self.stopwatch.switch("waiting")

    def close_environments(self) -> None:
        self._context.simulators.close()

    def _handle(self, message: pb.LearnerMessage) -> list[pb.ActorMessage]:
        """A kind that it does not know is skipped."""
        match message.WhichOneof("kind"):
            case "welcome":
                if self._context.simulators.lanes_each > 1 and not message.welcome.revision:
                    raise InputError("same-step autoreset needs a newer learner than this job's")
                self._sampler = self._kind(self._spec, message.welcome, self._context)
            case "weights":
                self._chunks.append(message.weights)
                if message.weights.last and message.weights.opponent:
                    assert not isinstance(self._sampler, RemoteInference | None)
                    self._sampler.add_opponent(self._chunks)
                    self._chunks = []
                elif message.weights.last:
                    self._unloaded, self._chunks = self._chunks, []
                    if self._version is None:
                        # Only the first holds frozen policies, so it cannot be skipped.
                        self._ready()
            case "credit":
                self._credit += 1
                self._place = message.credit
            case "evaluate":
                self._exchange = self._evaluation(message.evaluate.index)
                return self._resume(None)
        return []

    def _resume(self, response: Any) -> list[pb.ActorMessage]:
        assert self._exchange is not None
        try:
            return self._exchange.send(response)
        except StopIteration as end:
            self._exchange = None
            self.stopwatch.switch("waiting")
            return [end.value]

    def _unroll(self) -> Exchange[pb.ActorMessage]:
        switch = self.stopwatch.switch
        switch("inferring")
        sampler = self._ready()
        experience = pb.Experience(weights_version=self._version, last_credit=not self._credit)
        message = pb.ActorMessage(experience=experience)
        settings, self._context.simulators.attributes = split_targets(self._place.scheduled)
        if opponents := self._context.simulators.opponents:
            opponents.train(self._place.opponents)
        if isinstance(sampler, RemoteInference):
            steps = yield from sampler.collect(message.experience, switch)
        else:
            sampler.place(self._place.rank, self._place.actors, settings)
            steps = sampler.collect(message.experience, switch)
        self.env_steps += steps
        self.unrolls += 1
        self.delivered += 1
        return message

    def _evaluation(self, index: int) -> Exchange[pb.ActorMessage]:
        self.stopwatch.switch("evaluating")
        sampler, message = self._ready(), pb.ActorMessage()
        if isinstance(sampler, RemoteInference):
            yield from sampler.evaluate(index, message.evaluation)
        else:
            sampler.evaluate(index, message.evaluation)
        self._stream_is_over = message.evaluation.ends_stream
        return message

    def _ready(self) -> "LocalInference | RemoteInference":
        """Loads only the newest weights, and only when they are about to be used."""
        assert self._sampler is not None
        if self._unloaded:
            self._sampler.load(weights.from_chunks(self._unloaded))
            self._version, self._unloaded = self._unloaded[0].version, []
        return self._sampler


def failure(error: Exception, will_retry: bool) -> pb.ActorMessage:
    """A new environment cannot mend a mistake in the manifest, and must not hide a NaN."""
    report = pb.Failure(
        message=explain(error).encode(errors="replace").decode(),
        invalid_job=isinstance(error, InputError),
        recoverable=will_retry and not isinstance(error, InputError | TrainingError),
        name=_name(),
    )
    return pb.ActorMessage(failure=report)


def _name() -> str:
    return f"{socket.gethostname()}/{os.getpid()}"
