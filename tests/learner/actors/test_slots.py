import random
from typing import NamedTuple

from rljob_learner.actors.slots import Slots


class Actor(NamedTuple):
    name: object
    group: str = ""
    seat: int = 0


def test_no_slot_is_given_twice_with_one_restart_by_any_learner_or_its_successor():
    draw, given, state = random.Random(0), [], {"restarts": 0}
    for _ in range(3):
        learners = [Slots(rank, 2, "xyz") for rank in range(2)]
        for slots in learners:
            slots.load_state_dict(state)
        for actor in range(200):
            slots = draw.choice(learners)
            given.append(slots.assign(Actor(actor, draw.choice("xyz"))))
            if draw.random() < 0.8:
                slots.release(draw.choice(list(slots)))
        learners[0].most_uses = max(slots.most_uses for slots in learners)
        state = learners[0].state_dict()
    assert len(set(given)) == len(given)


def test_ranks_follow_the_slots_and_close_their_gaps():
    slots = Slots()
    a, b, c, d = map(Actor, "abcd")
    for actor in (a, b, c):
        slots.assign(actor)
    slots.release(a)
    assert [slots.rank(actor) for actor in (b, c)] == [0, 1]
    slots.assign(d)
    assert (slots.by_rank(), slots.rank(c)) == ([d, b, c], 2)


def test_a_group_gets_the_same_slots_in_whatever_order_the_actors_come():
    def slots_after(order):
        slots = Slots(groups="xy")
        return sorted((slots.assign(Actor(n, group))[0], group) for n, group in enumerate(order))

    assert slots_after("xxy") == slots_after("yxx") == [(0, "x"), (1, "y"), (2, "x")]


def test_a_seat_has_the_same_slot_in_whatever_order_the_actors_come():
    actors = [Actor(name, seat=1 + 16 * name) for name in range(3)]
    first, second = Slots(), Slots()
    for slots, order in ((first, actors), (second, actors[::-1])):
        for actor in order:
            slots.assign(actor)
    assert (first == second, len(set(first.values()))) == (True, 3)
