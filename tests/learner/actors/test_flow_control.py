"""Credit, slots and the weights that go with them, in a real pool with actors played by hand."""

import pytest

from rljob_learner.distributed.group import Group
from rljob_learner.learner import Learner
from rljob_learner.run import Run
from rljob_learner.stopping import Interrupt
from rljob_learner.storage.run_folder import RunFolder
from rljob_proto.messages import Credit, Weights
from tests.learner.actors.peers import Peer
from tests.support import job


@pytest.fixture
def start(tmp_path):
    """Gives a pool and its actors. `pool.update()` stands for an update and its publication."""

    def start(actors, limit=None, reserve=1, group=None):
        impala = {"impala": {"unrollLength": 4, "batchSize": 4 * (reserve or 1)}}
        wanted = job(
            algorithm=impala if reserve else {"apex": {"replayRatio": 0}},
            actors={"envsPerActor": 1},
            learner={"queueSize": limit},
        )
        learner = Learner(wanted, RunFolder(tmp_path), in_one_thread=True)
        learner.group, pool = group or learner.group, learner.actors
        peers = [Peer(pool) for _ in range(actors)]
        run = Run(learner, pool.env_spec, Interrupt(lambda: False))

        def update():
            run.trainer.budget.updates += 1
            run.publisher.offer(run.trainer)

        pool.update = update
        return pool, peers

    return start


@pytest.mark.parametrize("actors", [1, 3, 500])
def test_credit_never_exceeds_the_queue_size_however_long_the_learner_starves(start, actors):
    pool, peers = start(actors, limit=10)
    for _ in range(100):
        pool.grant_credit()
    assert sum(peer.count("credit") for peer in peers) == min(10, 4 * actors)


def test_by_default_every_actor_works_while_the_learner_starves(start):
    pool, peers = start(600)
    for _ in range(600):
        pool.grant_credit()
    assert all(peer.credit for peer in peers)


def test_actors_that_join_at_once_do_not_flood_a_learner_that_has_enough(start):
    pool, peers = start(600)
    pool.grant_credit()
    assert sum(peer.credit for peer in peers) == 3


def feed(pool, peers, unrolls, unrolls_per_version):
    for index in range(1, unrolls + 1):
        pool.grant_credit()
        for peer in peers:
            while peer.credit:
                peer.deliver()
        pool.take(pool.queue.popleft())
        if not index % unrolls_per_version:
            pool.update()


def test_with_actors_to_spare_one_unroll_waits_and_all_take_turns(start):
    pool, peers = start(20)
    feed(pool, peers, 200, unrolls_per_version=1)
    assert len(pool.queue) == 1
    assert min(peer.count("credit") for peer in peers) >= 9


def test_an_actor_keeps_its_turn_while_its_weights_are_the_latest(start):
    pool, peers = start(20)
    feed(pool, peers, 400, unrolls_per_version=10)
    assert sum(peer.count("weights") for peer in peers) <= 42
    assert min(peer.count("credit") for peer in peers) >= 10


@pytest.mark.parametrize(
    ("last_credit", "waiting", "reserve", "in_flight"),
    [(True, 0, 2, 10), (False, 0, 2, 4), (True, 1, 2, 4), (True, 0, None, 4)],
)
def test_more_than_four_go_to_an_actor_only_while_both_ends_wait_for_their_link(
    start, last_credit, waiting, reserve, in_flight
):
    pool, [peer] = start(1, limit=10, reserve=reserve)
    for _ in range(50):
        pool.grant_credit()
        while len(pool.queue) <= waiting:
            peer.deliver(last_credit)
        pool.take(pool.queue.popleft())
    pool.grant_credit()
    assert peer.credit + waiting == in_flight


def test_each_newcomer_gets_credit_while_an_actor_on_a_slow_link_sits_on_its_own(start):
    pool, [far] = start(1)
    for _ in range(20):
        pool.grant_credit()
        far.deliver()
        pool.take(pool.queue.popleft())
    pool.grant_credit()
    for _ in range(3):
        newcomer = Peer(pool)
        pool.grant_credit()
        assert newcomer.count("credit") > 0
        newcomer.leave()
        pool.grant_credit()
    far.leave()
    heir = Peer(pool)
    for _ in range(20):
        pool.grant_credit()
    assert heir.count("credit") == 4


def test_the_credit_of_an_actor_that_left_goes_to_the_others(start):
    pool, (gone, staying) = start(2, limit=2)
    pool.grant_credit()
    gone.leave()
    pool.grant_credit()
    assert staying.count("credit") == 2


def test_weights_go_only_with_credit_and_only_when_they_are_new(start):
    pool, [peer] = start(1, limit=1)
    for _ in range(3):
        pool.grant_credit()
        pool.update()
    for _ in range(2):
        peer.deliver()
        pool.take(pool.queue.popleft())
        pool.grant_credit()
    assert [m.version for m in peer.inbox if isinstance(m, Weights)] == [0, 3]


def test_credit_tells_each_actor_its_place_among_those_connected_now(start):
    pool, (first, second, third) = start(3)
    pool.grant_credit()
    first.leave()
    for _ in range(8):
        pool.grant_credit()
    for peer, before, after in [(second, (1, 3), (0, 2)), (third, (2, 3), (1, 2))]:
        places = [(m.rank, m.actors) for m in peer.inbox if isinstance(m, Credit)]
        assert (places[0], places[-1]) == (before, after)


def test_an_actor_in_a_used_slot_gets_another_seed(start):
    pool, (first, _) = start(2)
    first.leave()
    welcomes = [Peer(pool).inbox[0] for _ in range(2)]
    assert [(welcome.slot, welcome.restart) for welcome in welcomes] == [(0, 1), (2, 0)]


def second_of_three():
    group = Group()
    group.rank, group.addresses = 1, ["a", "b", "c"]
    return group


def test_learners_share_out_slots_and_places(start):
    pool, peers = start(2, group=second_of_three())
    pool.balance([3, 2, 2], seconds=0)
    pool.grant_credit()
    assert [peer.inbox[0].slot for peer in peers] == [1, 4]
    credits = [peer.inbox[-1] for peer in peers]
    assert [(credit.rank, credit.actors) for credit in credits] == [(3, 7), (4, 7)]


@pytest.mark.parametrize(("sizes", "moved"), [([2, 5, 0], 2), ([5, 5, 4], 0), ([9, 5, 0], 0)])
def test_the_fullest_learner_sends_actors_to_the_emptiest_and_waits_for_them_to_arrive(
    start, sizes, moved
):
    pool, peers = start(5, group=second_of_three())
    for seconds in (0, 0.1):
        pool.balance(sizes, seconds)
    sent = [peer.inbox[-1].address for peer in peers if peer.count("redirect")]
    assert (sent, len(pool)) == (["c"] * moved, 5 - moved)
