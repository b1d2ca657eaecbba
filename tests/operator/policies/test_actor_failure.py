import pytest

from rljob_operator.policies.actor_failure import CRASH_LIMIT
from tests.operator.builders import after, exited, pod, read, running, training

SEGFAULT = 'Fatal Python error: Segmentation fault\n  File "sim.py", line 3 in step'


def crash_often(times, *, others=(), steps=lambda crash: 0, reason="Error"):
    life = training()
    for crash in range(times):
        actor = after(exited(139, SEGFAULT, reason, since=500 - crash), running(1))
        seen = [] if steps(crash) is None else read(env_steps=steps(crash))
        life.settle(pod("learner", running()), pod("actor", actor), *others, readings=seen)
    return life


@pytest.mark.parametrize(
    ("kind", "reason", "text"),
    [("Error", "ActorCrashed", SEGFAULT), ("OOMKilled", "OOMKilled", "memory limit")],
)
def test_actors_that_only_ever_crash_fail_the_job_with_their_own_error(kind, reason, text):
    assert crash_often(CRASH_LIMIT - 1, reason=kind).status["phase"] == "Running"
    life = crash_often(CRASH_LIMIT, reason=kind)
    assert life.state() == ("Failed", reason)
    assert text in life.status["message"]


def test_an_actor_that_never_started_does_not_save_the_job():
    life = crash_often(CRASH_LIMIT, others=[pod("actor", name="unscheduled")])
    assert life.status["phase"] == "Failed"


def test_a_job_that_trained_once_fails_when_only_crashes_follow():
    assert crash_often(CRASH_LIMIT + 1, steps=lambda crash: 1000).status["phase"] == "Failed"


@pytest.mark.parametrize(
    "case",
    [
        {"steps": lambda crash: crash // 2},
        {"steps": lambda crash: None},
        {"others": [pod("actor", running(), name="sound")]},
        {"others": [pod("actor", after(exited(1, since=9000), running()), name="recovered")]},
    ],
    ids=["steps arrive", "steps are unknown", "another never crashed", "another crashed long ago"],
)
def test_any_number_of_crashes_is_borne_otherwise(case):
    assert crash_often(5 * CRASH_LIMIT, **case).status["phase"] == "Running"
