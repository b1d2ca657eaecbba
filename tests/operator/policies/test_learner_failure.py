import pytest

from tests.operator.builders import exited, pod, read, reported, running, started, training

PREEMPTED = [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]
TRACEBACK = 'Traceback (most recent call last):\n  File "sim.py", line 3\nKeyError: 7'


@pytest.mark.parametrize(
    ("container", "phase", "reason", "message"),
    [
        (reported("Succeeded", "BudgetSpent"), "Succeeded", "BudgetSpent", "Done"),
        (reported("Failed", "TargetNotReached"), "Failed", "TargetNotReached", "Done"),
        (reported("Failed", "TrainingError", TRACEBACK), "Failed", "TrainingError", TRACEBACK),
        (exited(0), "Succeeded", "Completed", "status 0"),
        (exited(3, 'cut short"}'), "Failed", "TargetNotReached", "cut short"),
    ],
)
def test_the_exit_status_is_the_outcome_while_a_sidecar_still_runs(
    container, phase, reason, message
):
    sidecar = [{"name": "sidecar", **running()}]
    learner = pod("learner", container, phase="Running", initContainerStatuses=sidecar)
    life = training().settle(learner)
    assert life.state() == (phase, reason)
    assert message in life.status["message"]
    assert life.events[-1].warning == (phase == "Failed")


def test_a_result_stands_though_the_pod_was_being_evicted():
    done = pod("learner", reported("Succeeded", "BudgetSpent"), deleted=0, conditions=PREEMPTED)
    assert training().settle(done).status["phase"] == "Succeeded"


@pytest.mark.parametrize(
    ("learner", "crashes", "text"),
    [
        (pod("learner", exited(143)), 0, "SIGTERM"),
        (pod("learner", exited(137), conditions=PREEMPTED), 0, "Preemption"),
        (pod("learner", exited(137), deleted=0), 0, "deleted"),
        (pod("learner", running(), deleted=3600), 0, "deleted"),
        (pod("learner", exited(1, TRACEBACK)), 1, TRACEBACK),
        (pod("learner", exited(137, reason="OOMKilled")), 1, "OOMKilled"),
        (pod("learner", exited(143), reason="Evicted", message="disk limit"), 1, "disk limit"),
        (pod("learner", phase="Failed"), 1, "init container"),
    ],
)
def test_a_lost_learner_is_replaced_at_once_and_only_a_crash_counts(learner, crashes, text):
    life = training().settle(readings=read(env_steps=5, env_steps_per_second=9)).settle(learner)
    assert life.one("Job")["metadata"]["name"] == "pong-learner-1"
    assert life.status["learner"]["crashes"] == crashes
    assert text in life.status["learner"]["lastFailure"]
    assert sum(event.warning and text in event.message for event in life.events) == 1
    assert life.status["progress"] == {
        "envSteps": 5,
        "updates": 0,
        "envStepsPerSecond": 0,
        "updatesPerSecond": 0,
    }


def test_disruptions_never_fail_a_job():
    life = training(backoffLimit=0)
    for restarts in range(50):
        life.settle(pod("learner", exited(143), restarts=restarts))
    assert life.status["phase"] == "Pending"
    assert life.one("Job")["metadata"]["name"] == "pong-learner-50"


@pytest.mark.parametrize("limit", [0, 3])
def test_the_crash_after_the_last_retry_fails_the_job_by_name(limit):
    life = training(backoffLimit=limit)
    for restarts in range(limit + 1):
        assert life.one("Job")["spec"]["backoffLimit"] == limit - restarts
        life.settle(pod("learner", exited(137, reason="OOMKilled"), restarts=restarts))
    assert life.state() == ("Failed", "OOMKilled")


def test_a_pod_that_the_job_replaced_by_itself_is_left_to_train():
    crashed = pod("learner", exited(1), name="first")
    life = training().settle(crashed, pod("learner", running(), name="second"))
    assert (life.status["phase"], life.status["learner"]["restarts"]) == ("Running", 0)
    life.settle(crashed, pod("learner", exited(1), name="second"))
    assert life.status["learner"]["crashes"] == 2


@pytest.mark.parametrize("status", [{"failed": 1}, {"succeeded": 1}])
def test_a_job_whose_pod_was_collected_unseen_gets_a_learner_to_repeat_the_result(status):
    life = training()
    life.one("Job")["status"] = status
    life.settle(pod("actor", running()))
    assert life.one("Job")["metadata"]["name"] == "pong-learner-1"
    assert life.status["learner"]["crashes"] == 0


def test_a_limit_lowered_below_the_crashes_so_far_spares_disruptions():
    life = training().settle(pod("learner", exited(1))).change(backoffLimit=0)
    assert life.settle(pod("learner", exited(143), restarts=1)).status["phase"] == "Pending"
    assert life.settle(pod("learner", exited(1), restarts=2)).status["phase"] == "Failed"


def two_learners(first, second):
    life = started(learner={"replicas": 2})
    return life.settle(
        pod("learner", first), pod("learner", second, index=1), pod("actor", running())
    )


@pytest.mark.parametrize(
    ("first", "second", "phase", "restarts", "crashes"),
    [
        (running(), running(), "Running", 0, 0),
        (running(), None, "Pending", 0, 0),
        (running(), exited(143), "Pending", 1, 0),
        (running(), exited(1), "Pending", 1, 1),
        (exited(1), running(), "Pending", 1, 1),
        (exited(1), exited(1), "Pending", 1, 1),
        (exited(143), exited(137, reason="OOMKilled"), "Pending", 1, 1),
        (reported("Succeeded", "BudgetSpent"), exited(1), "Succeeded", 0, 0),
        (running(), reported("Failed", "InvalidJob"), "Failed", 0, 0),
    ],
)
def test_several_learners_stand_and_fall_as_one(first, second, phase, restarts, crashes):
    status = two_learners(first, second).status
    assert status["phase"] == phase
    assert (status["learner"]["restarts"], status["learner"]["crashes"]) == (restarts, crashes)


def test_the_other_learners_get_a_while_to_follow_the_first_ones_end():
    life = two_learners(exited(0, since=0), running())
    assert (life.status["phase"], "Job" in life.kinds()) == ("Succeeded", True)
    assert "Job" not in life.later(life.plan().wake_after + 30).settle().kinds()
