"""Synchronous rounds, with actors and the clock played by hand."""

from types import SimpleNamespace

import pytest

from rljob.spec.tasks import Task
from rljob_learner.sources import rounds
from rljob_proto.messages import Evaluate, Evaluation
from tests.learner.actors.peers import NOTHING, Peer, pool_for
from tests.support import job


class Job:
    def __init__(self, clock, connected, learner=None, env_steps=0, **settings):
        settings = {"replicas": connected, "envsPerActor": 2, **settings}
        wanted = job(algorithm={"ppo": {}}, actors=settings, learner=learner or {})
        self.pool, self.peers, self._clock = pool_for(wanted), [], clock
        for _ in range(connected):
            self.join()
        self.pool.budget.env_steps = env_steps
        lobby = SimpleNamespace(receive=lambda wait: None)
        self._source = rounds.RoundSource(self.pool, lobby, wanted.spec.actors)

    def join(self):
        self.peers.append(Peer(self.pool.handle))

    def deliver(self, *indices):
        for index in indices:
            assert self.peers[index].credit == 1
            self.peers[index].deliver(experience=NOTHING._replace(unrolls={"of": index}))

    def next(self, after=0):
        """Whose unrolls the trainer gets."""
        self._clock.now += after
        return [each.unrolls.get("of") for each in self._source(wait=True)]

    def credit(self):
        return [peer.credit for peer in self.peers]

    def past_the_first_round(self):
        self.next()
        self.deliver(*range(len(self.peers)))
        assert self.next()
        assert self.next() == []
        return self


@pytest.fixture
def start(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(rounds, "time", clock)
    return lambda connected, **settings: Job(clock, connected, **settings)


def test_a_round_is_one_unroll_from_each_actor_in_the_order_of_their_slots(start):
    job = start(3)
    assert (job.next(), job.credit()) == ([], [1, 1, 1])
    job.deliver(2, 0)
    assert (job.next(), job.credit()) == ([], [0, 1, 0])
    job.deliver(1)
    assert (job.next(), job.credit()) == ([0, 1, 2], [0, 0, 0])


@pytest.mark.parametrize("comes", [True, False])
def test_the_first_round_waits_a_minute_for_an_actor_that_has_not_connected(start, comes):
    job = start(1, replicas=2)
    job.next()
    job.deliver(0)
    assert job.next() == job.next(after=59) == []
    if comes:
        job.join()
        job.next()
        job.deliver(1)
    assert job.next(after=2) == ([0, 1] if comes else [0])


@pytest.mark.parametrize(("connected", "wait"), [(1, 10), (2, 60)])
def test_a_run_that_carries_on_waits_long_only_for_actors_that_exist(start, connected, wait):
    job = start(connected, replicas=2, env_steps=100)
    job.next()
    job.deliver(0)
    assert job.next() == job.next(after=wait - 1) == []
    assert job.next(after=2) == [0]


def test_a_lost_actor_delays_nothing_and_its_successor_joins_the_next_round(start):
    job = start(2).past_the_first_round()
    job.deliver(0)
    job.peers[1].leave()
    job.join()
    assert job.next() == [0]
    assert (job.next(), job.credit()) == ([], [1, 1, 1])


@pytest.mark.parametrize(
    ("settings", "first", "wait"),
    [({}, 1, 10), ({}, 300, 300), ({"stragglerSeconds": 2.0}, 300, 2)],
)
def test_a_slow_actor_delays_one_round_and_its_late_steps_join_a_later_one(
    start, caplog, settings, first, wait
):
    job = start(2, **settings).past_the_first_round()
    job.deliver(0)
    assert job.next(after=first) == job.next(after=wait - 0.5) == []
    assert job.next(after=1) == [0]
    assert "with 1 of 2 actors" in caplog.text

    job.next()
    job.deliver(0)
    assert job.next() == [0]
    job.deliver(1)
    assert (job.next(), job.credit()) == ([], [1, 1])
    job.deliver(0, 1)
    assert job.next() == [1, 0, 1]


@pytest.mark.parametrize(("settings", "waits"), [({}, True), ({"stragglerSeconds": 10.0}, False)])
def test_an_actor_whose_simulators_keep_answering_is_no_straggler(start, settings, waits):
    job = start(2, **settings).past_the_first_round()
    job.deliver(0)
    job.next()
    job.pool.slots.by_rank()[1].working_at = 8
    assert job.next(after=15) == ([] if waits else [0])


def test_with_every_actor_gone_the_first_to_come_makes_a_round(start):
    job = start(2).past_the_first_round()
    for peer in job.peers:
        peer.leave()
    assert job.next(after=1000) == []
    job.join()
    job.next()
    job.deliver(2)
    assert job.next() == [2]


@pytest.mark.parametrize("envs", [1, 2])
def test_a_round_waits_for_an_evaluation_however_long_it_takes(start, envs):
    job = start(2, envsPerActor=envs)
    job.next()
    job.deliver(0, 1)
    job.next()
    task = Task("", None, ("",))
    session = job.pool.evaluations.least_busy(task, turn=1)
    job.pool.evaluations.evaluate(session, job.pool.publisher.latest, Evaluate(1, 1, 1), task)
    assert session is job.peers[1].session
    job.next()
    job.deliver(0)
    assert job.next() == job.next(after=1000) == []

    job.peers[1].tell(session.read(Evaluation({})))
    assert job.next() == []
    job.deliver(1)
    assert job.next() == []
    job.pool.evaluations.results.clear()
    assert job.next() == [0, 1]


def test_actors_that_a_round_has_no_room_for_stand_by(start, caplog):
    job = start(3, learner={"queueSize": 2})
    assert (job.next(), job.credit()) == ([], [1, 1, 0])
    job.deliver(0, 1)
    assert job.next() == [0, 1]
    assert "learner.queueSize" in caplog.text
