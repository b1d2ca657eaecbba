import math
import random
from datetime import timedelta
from itertools import pairwise

import pytest

from rljob.spec.job import Autoscale
from rljob.spec.outcome import Progress
from rljob.spec.status import Autoscaler
from rljob_operator.observed import Reading
from rljob_operator.policies.autoscaling import DELETION_GRACE, MEMORY, Shortage, begin, decide
from tests.operator.builders import NOW, ago, pod, running, training

BOUNDS = Autoscale.model_validate({"minReplicas": 2, "maxReplicas": 100})


def state(replicas, was=None, age=100, **memory):
    baseline = was and {"replicas": was[0], "envStepsPerSecond": was[1]}
    fields = {"replicas": replicas, "lastScaleTime": ago(age), "baseline": baseline}
    return Autoscaler.model_validate(begin(replicas, BOUNDS, NOW).to_dict() | fields | memory)


def readings(actors, rate=1000, learner=0.0, waiting=0.0, count=5, updates=1, end=NOW):
    progress = Progress(
        env_steps=1,
        updates=updates,
        env_steps_per_second=rate,
        actors=actors,
        learner_waiting=learner,
        actors_waiting=waiting,
    )
    return [Reading(end - timedelta(seconds=5 * n), progress) for n in reversed(range(count))]


CASES = {
    "balanced": (state(8), readings(8, learner=0.05, waiting=0.05), 8, None),
    "starved": (state(8), readings(8, learner=0.2), 10, "waits for data 20%"),
    "very starved": (state(8), readings(8, learner=1), 12, "waits for data"),
    "starved at the top": (state(100), readings(100, learner=0.9), 100, None),
    "crowded": (state(8), readings(8, waiting=0.3), 6, "wait for credit 30%"),
    "very crowded": (state(8), readings(8, waiting=1), 4, "wait for credit"),
    "crowded at the bottom": (state(2), readings(2, waiting=0.9), 2, None),
    "no whole actor to spare": (state(4), readings(4, waiting=0.2), 4, None),
    "both wait": (state(8), readings(8, learner=0.5, waiting=0.5), 12, "waits for data"),
    "a passing wait": (state(8), readings(8) + readings(8, learner=1), 8, None),
    "too few readings": (state(8), readings(8, learner=1, count=4), 8, None),
    "readings of the old fleet": (state(8, age=12), readings(8, learner=1, count=12), 8, None),
    "actors yet to join": (state(8), readings(7, learner=1), 8, None),
    "a large fleet less a few": (state(60), readings(58, learner=1), 90, "waits for data"),
    "replay still filling": (state(8), readings(8, learner=1, updates=0), 8, None),
    "no steps": (state(8), readings(8, rate=0, learner=1), 8, None),
    "growth that paid": (state(6, (4, 700)), readings(6, learner=0.5), 9, "waits for data"),
    "growth in vain": (state(6, (4, 950)), readings(6, learner=0.5), 4, "too few steps"),
    "under a ceiling": (state(4, ceiling=4), readings(4, learner=0.5), 4, None),
    "an old ceiling": (
        state(4, age=MEMORY.seconds, ceiling=4),
        readings(4, learner=0.5),
        6,
        "data",
    ),
    "shrunk too far": (state(8, (16, 1200)), readings(8, learner=0.2), 10, "were too few"),
    "slower for another cause": (state(8, (16, 1200)), readings(8, waiting=0.25), 6, "credit"),
    "over a floor": (state(8, floor=7), readings(8, waiting=0.5), 7, "credit"),
    "out of bounds": (state(200), [], 100, "bounds"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_decision_and_its_reason(case):
    before, seen, replicas, reason = CASES[case]
    after = decide(before, BOUNDS, seen, None, NOW)
    assert after.replicas == replicas
    assert reason in after.message if reason else after == before


@pytest.mark.parametrize(("waited", "replicas"), [(DELETION_GRACE / 2, 40), (DELETION_GRACE, 39)])
def test_actors_with_no_room_stop_the_growth_and_are_given_up_in_time(waited, replicas):
    shortage = Shortage(NOW - waited, placed=39)
    after = decide(state(40), BOUNDS, readings(39, learner=0.9), shortage, NOW)
    assert (after.replicas, after.ceiling) == (replicas, 39 if replicas == 39 else None)


def simulate(start, need, seed, cores=math.inf, hours=2):
    """`need` actors fill the learner, and only `cores` can step at once. Returns each count."""
    rng, now, history, counts = random.Random(seed), NOW, [], [start]
    autoscaler, connected = begin(start, BOUNDS, NOW), start
    for _ in range(hours * 720):
        now += timedelta(seconds=5)
        if rng.random() < 0.4:
            connected = autoscaler.replicas
        supply, demand = min(connected, cores) * rng.gauss(1, 0.05), need * rng.gauss(1, 0.05)
        rate = min(supply, demand)
        history += readings(
            connected, 100 * rate, 1 - rate / demand, 1 - rate / supply, count=1, end=now
        )
        autoscaler = decide(autoscaler, BOUNDS, history[-12:], None, now)
        counts.append(autoscaler.replicas)
    return counts


def moves(counts):
    return sum(a != b for a, b in pairwise(counts))


@pytest.mark.parametrize("start", [2, 100])
@pytest.mark.parametrize("need", [2.5, 4, 6.3, 9, 40])
def test_on_a_noisy_plant_it_settles_near_the_need_from_either_side_and_stays(start, need):
    for seed in range(3):
        settled = simulate(start, need, seed)[120:]
        assert all(abs(count - math.ceil(need)) <= max(1, 0.15 * need) for count in settled)
        assert moves(settled) <= 2


def test_on_a_plant_that_more_actors_cannot_speed_up_it_only_tries_now_and_then():
    settled = simulate(2, need=50, seed=0, cores=8)[120:]
    assert settled.count(8) / len(settled) > 0.9
    assert moves(settled) <= 2 * timedelta(hours=2) / MEMORY


AUTOSCALED = {"replicas": 2, "autoscale": {"maxReplicas": 8}}


def grown():
    life = training(actors=AUTOSCALED).later(60)
    return life.settle(readings=readings(2, learner=0.6, end=life.now))


def test_a_decision_reaches_the_deployment_and_an_event_and_never_the_spec():
    life = grown()
    assert life.one("Deployment")["spec"]["replicas"] == life.status["actors"]["desired"] == 3
    assert life.messages("Scaled") == [
        "Scaled the actors from 2 to 3: the learner waits for data 60% of the time"
    ]
    assert life.job["spec"]["actors"] == AUTOSCALED


@pytest.mark.parametrize(
    ("edit", "replicas"),
    [({"replicas": 6}, 6), ({"replicas": 0}, 1), ({"autoscale": None}, 2), ({"template": {}}, 3)],
)
def test_a_new_count_restarts_the_search_and_other_edits_do_not(edit, replicas):
    assert grown().edit(**edit).one("Deployment")["spec"]["replicas"] == replicas


def test_an_actor_that_no_node_takes_is_given_up():
    life = grown()
    unplaced = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    life.settle(
        pod("learner", running()),
        *(pod("actor", running(), name=name) for name in "ab"),
        pod("actor", conditions=[unplaced | {"lastTransitionTime": ago(-60)}]),
    )
    assert life.status["actors"]["desired"] == 3
    life.later(DELETION_GRACE.seconds).settle()
    assert life.messages("Scaled")[-1].endswith("3 to 2: the cluster has no room for more")
