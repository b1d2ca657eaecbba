from datetime import timedelta

import pytest

from rljob_operator.policies.diagnostics import RECOVERY, current_warning
from tests.operator.builders import after, ago, exited, pod, running, started, training, waiting

QUOTA = 'pods "pong-{}" is forbidden: exceeded quota: cpu, requested: cpu=1'
UNSCHEDULABLE = {
    "type": "PodScheduled",
    "status": "False",
    "reason": "Unschedulable",
    "message": "0/3 nodes are available: 3 Insufficient cpu. preemption: not helpful",
}


def warnings(life):
    return [event.reason for event in life.events if event.warning]


@pytest.mark.parametrize("role", ["learner", "actor"])
@pytest.mark.parametrize(
    ("status", "reason", "text"),
    [
        ({"conditions": [UNSCHEDULABLE]}, "Unschedulable", "Insufficient cpu."),
        ({"container": waiting("ErrImagePull", "not found")}, "ImagePullFailed", "not found"),
        (
            {"container": waiting("CreateContainerConfigError", 'secret "key" not found')},
            "CreateContainerConfigError",
            'secret "key" not found',
        ),
        (
            {
                "initContainerStatuses": [
                    {"name": "s", "image": "s:1", **waiting("InvalidImageName")}
                ]
            },
            "ImagePullFailed",
            "s:1: ",
        ),
    ],
)
def test_a_pod_that_cannot_start_shows_its_cause(role, status, reason, text):
    life = started().settle(pod(role, **status))
    assert (life.state(), warnings(life)) == (("Pending", reason), [reason])
    assert life.status["message"].endswith(text)


@pytest.mark.parametrize(
    ("pods", "uid", "warning", "reason"),
    [
        ([], "uid-pong-learner-0", "Error creating: " + QUOTA.format(1), "QuotaExceeded"),
        ([], "uid-pong-learner-0", "violates PodSecurity", "PodRefused"),
        ([pod("learner", name="p")], "uid-p", 'configmap "code" not found', "PodCannotStart"),
        ([pod("learner")], "uid-pong-runs", 'storageclass "ssd" not found', "ClaimNotBound"),
    ],
)
def test_a_cause_that_is_only_in_an_event_is_shown(pods, uid, warning, reason):
    life = started().settle(*pods, warnings={uid: warning})
    assert life.state() == ("Pending", reason)
    assert warning[-20:] in life.status["message"]


def event(reason, age, kind="Warning", **about):
    return {
        "type": kind,
        "reason": reason,
        "message": reason,
        "lastTimestamp": ago(age),
        "involvedObject": about,
    }


@pytest.mark.parametrize(
    ("events", "warning"),
    [
        ([event("FailedMount", 1), event("FailedAttachVolume", 9)], "FailedMount"),
        ([event("FailedScheduling", 9), event("Scheduled", 1, "Normal")], None),
        ([event("FailedMount", 9), event("Pulling", 1, "Normal", fieldPath="learner")], None),
    ],
)
def test_a_warning_that_the_pod_has_got_past_is_not_shown(events, warning):
    assert current_warning(events) == warning


def test_only_a_warning_that_a_pod_may_get_past_unseen_is_looked_at_again():
    life = started().settle(pod("learner", waiting("ContainerCreating"), name="p"))
    assert life.plan().wake_after is None
    assert life.plan(warnings={"uid-p": "FailedMount"}).wake_after


def test_any_of_several_learners_that_cannot_start_is_shown():
    life = started(learner={"replicas": 2})
    life.settle(pod("learner", running()), pod("learner", index=1, conditions=[UNSCHEDULABLE]))
    assert life.state() == ("Pending", "Unschedulable")


def test_retries_of_one_pull_are_one_cause():
    life = started().settle(pod("learner", waiting("ErrImagePull", "not found")))
    again = waiting("ImagePullBackOff", 'Back-off pulling image "x": ErrImagePull: not found')
    life.pods = [pod("learner", again)]
    assert life.plan().status is None


def test_actors_over_the_quota_are_reported_once_while_the_others_train():
    life = training()
    for attempt in range(3):
        failure = {"type": "ReplicaFailure", "status": "True", "message": QUOTA.format(attempt)}
        life.one("Deployment")["status"] = {"conditions": [failure]}
        assert (life.plan().status is None) == (attempt > 0)
        life.settle()
    assert (life.state(), warnings(life)) == (("Running", "QuotaExceeded"), ["QuotaExceeded"])


@pytest.mark.parametrize(
    ("crash", "reason", "text"),
    [
        (exited(139, "Segmentation fault"), "ActorCrashed", "Segmentation fault"),
        (exited(137, reason="OOMKilled"), "OOMKilled", "memory limit"),
    ],
)
def test_a_crashing_actor_is_one_cause_until_it_has_recovered(crash, reason, text):
    life, learner = training(), pod("learner", running())
    for container in (crash, after(crash, waiting("CrashLoopBackOff")), after(crash, running(1))):
        life.settle(learner, pod("actor", container))
        assert text in life.status["message"]
    assert warnings(life) == [reason]
    assert life.plan().wake_after
    life.now += RECOVERY + timedelta(seconds=1)
    assert life.settle().state() == ("Running", "Training")
