"""A job's learner and actors in this process and this thread, taking turns."""

import os
from collections import deque
from collections.abc import Callable
from pathlib import Path

from rljob._runtime.faults import is_machine_fault
from rljob._runtime.process import keep_freed_memory
from rljob.errors import TrainingError
from rljob.spec import RLJob
from rljob.spec.outcome import Result
from rljob_actor.actor import Actor, failure
from rljob_learner.actors.session import ActorSession, Outgoing
from rljob_learner.learner import Learner
from rljob_learner.sources.actors import ActorSource
from rljob_learner.storage.run_folder import RunFolder
from rljob_proto.v1 import stream_pb2 as pb


class _Wire:
    """Carries the same messages as a gRPC stream would."""

    def __init__(self, actor: Actor, learner: Learner) -> None:
        self.actor, self._learner = actor, learner
        self._inbox: deque[pb.LearnerMessage] = deque()
        self._session = ActorSession(self._deliver, _refuse)
        self._hello: pb.ActorMessage | None = None

    def turn(self) -> None:
        try:
            messages = self._speak()
        except Exception as error:
            if is_machine_fault(error):
                raise
            messages = [failure(error, will_retry=False)]
        try:
            for event in filter(None, map(self._session.read, messages)):
                self._learner.actors.events.put(event)
        except ValueError as error:
            self._session.refuse(str(error))

    def _deliver(self, item: Outgoing) -> None:
        if isinstance(item, pb.LearnerMessage):
            self._inbox.append(item)
        else:
            self._inbox.extend(map(pb.LearnerMessage.FromString, item.result()))

    def _speak(self) -> list[pb.ActorMessage]:
        if self._hello is None:
            self._hello = self.actor.hello()
            return [self._hello]
        while self._inbox:
            if (message := self._inbox.popleft()).HasField("redirect"):
                self.actor.disconnect()
                self._session = ActorSession(self._deliver, _refuse)
                return [self._hello]
            if replies := self.actor.receive(message):
                return replies
        return self.actor.collect() if self.actor.has_credit else []


class SingleProcess:
    def __init__(self, job: RLJob, folder: Path) -> None:
        self.learner = learner = Learner(job, RunFolder(folder), in_one_thread=True)
        learner.source = ActorSource(learner.actors, learner.stopwatch, before_waiting=self.act)
        self.actors = [Actor(job, beside_learner=True) for _ in range(job.spec.actors.replicas)]
        self._wires = deque(_Wire(actor, self.learner) for actor in self.actors)

    def train(self, interrupted: Callable[[], bool]) -> Result:
        try:
            return self.learner.train(interrupted)
        finally:
            for actor in self.actors:
                actor.disconnect()
                actor.close_environments()

    def act(self) -> None:
        inference, asked = self.learner.run and self.learner.run.inference, True
        while asked:
            for _ in range(len(self._wires)):
                if self.learner.actors.events.empty():
                    self._wires[0].turn()
                    self._wires.rotate(-1)
            asked = bool(inference and inference.run_batch(0))


def train(job: RLJob, folder: Path, signals: list[int], refresh: Callable[[], None]) -> Result:
    # So that a seed gives the same result however many cores are free.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    keep_freed_memory()

    def interrupted() -> bool:
        refresh()
        return bool(signals)

    return SingleProcess(job, folder).train(interrupted)


def _refuse(reason: str) -> None:
    raise TrainingError(f"the learner refused an actor: {reason}")
