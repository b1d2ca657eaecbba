"""Actors played by hand, in a real pool."""

from rljob.rollout.episodes import Episodes, Starts
from rljob_actor.actor import Actor
from rljob_cli.run.single_process import _Handover
from rljob_learner.actors.session import ActorSession, Arrived, Left
from rljob_learner.sources.base import Experience
from rljob_learner.weights.parcel import Parcel
from rljob_proto import learner_end, messages
from rljob_proto.actor_end import ActorEnd
from tests.support import job

HELLO = Actor(job()).hello()
NOTHING = Experience({}, 0, 0, {}, {"default": Episodes.join([], 0)})


class Peer:
    def __init__(self, pool):
        self.inbox, self._pool = [], pool
        self.session = ActorSession(self._receive, self.inbox.append)
        self.tell(self.session.read(HELLO))

    def count(self, kind):
        return sum(type(message).__name__.lower() == kind for message in self.inbox)

    @property
    def credit(self):
        return self.session.granted - self.session.received

    def deliver(self, last_credit=True, experience=NOTHING):
        self.session.received += 1
        self.tell(Arrived(self.session, experience, Starts(0, []), last_credit))

    def leave(self):
        self.tell(Left(self.session))

    def tell(self, event):
        self._pool.events.put(event)
        self._pool.poll(0)

    def _receive(self, *items):
        self.inbox += [item.message() if isinstance(item, Parcel) else item for item in items]


def over_the_wire(monkeypatch):
    """Makes the messages of a single process pass through the bytes that gRPC would carry."""
    send, deliver = _Handover.send, _Handover._deliver

    def sent(self, message):
        if isinstance(message, messages.Hello | messages.Failure):
            self.ends, self.expects = (ActorEnd(), learner_end.LearnerEnd()), True
        elif self.expects:
            self.ends[0].expect(self._actor.sampler.unroll_specs)
            self.expects = False
        send(self, self.ends[1].read(self.ends[0].write(message), self._session.context))

    def delivered(self, *items):
        each = [item.message() if isinstance(item, Parcel) else item for item in items]
        deliver(self, *self.ends[0].read(b"".join(b for m in each for b in learner_end.write(m))))

    monkeypatch.setattr(_Handover, "send", sent)
    monkeypatch.setattr(_Handover, "_deliver", delivered)
