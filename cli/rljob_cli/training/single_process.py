"""A job's learner and actors in this process and this thread, taking turns."""

import os
from collections import deque
from collections.abc import Callable
from pathlib import Path

from rljob._runtime.machine.faults import is_machine_fault
from rljob._runtime.process import keep_freed_memory
from rljob.errors import TrainingError
from rljob.spec import RLJob
from rljob.spec.outcome import Result
from rljob_actor.actor import Actor
from rljob_actor.place import Place
from rljob_learner.actors.streams.session import ActorSession, Outgoing
from rljob_learner.lifecycle.learner import Learner
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.weights.parcel import Parcel
from rljob_proto.messages import Answer, FromActor, FromLearner, Hello, Redirect


class _Handover:
    """Stands for an actor's stream. Each side is handed the other's own objects."""

    def __init__(self, actor: Actor, learner: Learner) -> None:
        self._actor, self._learner = actor, learner
        self._inbox: deque[FromLearner] = deque()
        self._answers: dict[int, Answer] = {}
        self._session = ActorSession(self._deliver, _refuse)
        self._hello: Hello | None = None

    def turn(self) -> None:
        try:
            self._speak()
        except Exception as error:
            if is_machine_fault(error):
                raise
            self.send(self._actor.failure(error, will_retry=False))
        self._actor.rest()

    def send(self, message: FromActor) -> None:
        try:
            if event := self._session.read(message):
                self._learner.actors.events.put(event)
        except ValueError as error:
            _refuse(str(error))

    def answer(self, ticket: int) -> Answer:
        inference = self._learner.run.inference if self._learner.run else None
        assert inference is not None
        while ticket not in self._answers:
            if inference.error or not inference.run_batch(0):
                raise inference.error or TrainingError("central inference gave no answer")
        return self._answers.pop(ticket)

    def _deliver(self, *items: Outgoing) -> None:
        for item in items:
            if isinstance(item, Answer):
                self._answers[item.ticket] = item
            else:
                self._inbox.append(item.message() if isinstance(item, Parcel) else item)

    def _speak(self) -> None:
        actor, events = self._actor, self._learner.actors.events
        if self._hello is None:
            self._hello = actor.hello()
            return self.send(self._hello)
        while self._inbox and events.empty():
            if isinstance(message := self._inbox.popleft(), Redirect):
                actor.disconnect()
                self._session = ActorSession(self._deliver, _refuse)
                return self.send(self._hello)
            actor.receive(message, self)
        if actor.has_credit and events.empty():
            self.send(actor.collect())


class SingleProcess:
    def __init__(self, job: RLJob, folder: Path, with_workers: bool = False) -> None:
        self.learner = Learner(job, RunFolder(folder), self.act)
        self._interrupted: Callable[[], bool] = lambda: False
        place = Place(
            beside_learner=True,
            in_learners_process=True,
            shares_imports=with_workers,
            interrupted=self._is_cut,
        )
        sizes = job.spec.actors.sizes()
        groups = enumerate(group for group in sizes for _ in range(sizes[group]))
        self.actors = [Actor(job, place._replace(seat=seat), group) for seat, group in groups]
        self._streams = deque(_Handover(actor, self.learner) for actor in self.actors)

    def train(self, interrupted: Callable[[], bool]) -> Result:
        self._interrupted = interrupted
        try:
            return self.learner.train(interrupted)
        finally:
            for actor in self.actors:
                if actor.sampler:
                    actor.sampler.inference.close()
                actor.disconnect()
                actor.simulators.close()

    def _is_cut(self) -> bool:
        return self._interrupted()

    def act(self) -> None:
        for _ in range(len(self._streams)):
            if self.learner.actors.events.empty():
                self._streams[0].turn()
                self._streams.rotate(-1)


def train(
    job: RLJob,
    folder: Path,
    interrupted: Callable[[], bool] = lambda: False,
    with_workers: bool = False,
) -> Result:
    # So that a seed gives the same result however many cores are free.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    keep_freed_memory()
    return SingleProcess(job, folder, with_workers).train(interrupted)


def _refuse(reason: str) -> None:
    raise TrainingError(f"the learner refused an actor: {reason}")
