"""Actors played by hand, in a real pool."""

from rljob.rollout.episodes import Episodes, Starts
from rljob_actor.actor import Actor
from rljob_learner.actors.session import ActorSession, Arrived, Left
from rljob_learner.sources.base import Experience
from rljob_proto.v1 import stream_pb2 as pb
from tests.support import job

HELLO = Actor(job()).hello()
NOTHING = Experience({}, 0, 0, {}, {"default": Episodes.join([], 0)})


class Peer:
    def __init__(self, pool):
        self.inbox, self._pool = [], pool
        self.session = ActorSession(self._receive, self.inbox.append)
        self.tell(self.session.read(HELLO))

    def count(self, kind):
        return sum(message.HasField(kind) for message in self.inbox)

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

    def _receive(self, item):
        if isinstance(item, pb.LearnerMessage):
            self.inbox.append(item)
        else:
            self.inbox += map(pb.LearnerMessage.FromString, item.result())
