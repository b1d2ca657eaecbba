from dataclasses import replace
from datetime import timedelta

import pytest

from rljob_operator.observed import Cause
from rljob_operator.plan import Plan
from tests.operator.builders import (
    Life,
    ago,
    exited,
    pod,
    read,
    reported,
    rljob,
    running,
    started,
    training,
)

SUCCESS = reported("Succeeded", "TargetReached", env_steps=900, updates=9, seconds=3)


def true_conditions(life):
    return {c["type"] for c in life.status["conditions"] if c["status"] == "True"}


def test_a_new_job_pins_its_image_and_folder_before_anything_is_made():
    plan = Life().plan()
    assert not plan.apply
    assert plan.status.image == "trainer:1"
    assert plan.status.run_folder.to_dict() == {
        "claimName": "pong-runs",
        "path": "pong-20300102-030405-abcde",
    }


def test_the_learner_is_made_before_the_actors_can_use_up_a_quota():
    assert started().applied == [
        "PersistentVolumeClaim",
        "ConfigMap",
        "NetworkPolicy",
        "Service",
        "Secret",
        "Job",
        "Deployment",
    ]


@pytest.mark.parametrize(
    ("roles", "state", "conditions"),
    [
        (["actor"], ("Pending", "Starting"), set()),
        (["learner"], ("Pending", "Starting"), set()),
        (["learner", "actor"], ("Running", "Training"), {"Running"}),
    ],
)
def test_a_job_runs_once_the_learner_and_an_actor_do(roles, state, conditions):
    life = started().settle(*(pod(role, running()) for role in roles))
    assert (life.state(), true_conditions(life)) == (state, conditions)


def test_progress_is_rounded_and_moves_no_transition_time():
    life = training()
    conditions, events = life.status["conditions"], len(life.events)
    life.now += timedelta(minutes=5)
    life.settle(readings=read(env_steps=7, env_steps_per_second=12345.6, mean_return=0.012346))
    assert life.status["progress"]["envStepsPerSecond"] == 12346
    assert life.status["progress"]["meanReturn"] == 0.01235
    assert (life.status["conditions"], len(life.events)) == (conditions, events)


def test_nothing_is_written_for_a_minute_while_nothing_changes():
    life = training().settle(readings=read(env_steps=7)).later(50)
    plan = life.plan(readings=read(env_steps=7))
    assert plan == Plan(apply=[], delete=[], events=[], last_patches=[], wake_after=10)


def test_a_new_default_image_reaches_no_existing_job():
    life = training()
    life.settings = replace(life.settings, trainer_image="trainer:2")
    life.edit(resources={"limits": {"cpu": 1}})
    assert (
        life.one("Deployment")["spec"]["template"]["spec"]["containers"][0]["image"] == "trainer:1"
    )


@pytest.mark.parametrize(
    "edit",
    [
        {"resources": {"limits": {"cpu": 1}}},
        {"template": {"spec": {"nodeSelector": {"spot": "true"}}}},
    ],
)
def test_an_edit_of_the_actors_touches_only_their_deployment(edit):
    life = training().edit(**edit)
    assert life.applied == ["Deployment"]
    assert life.status["observedGeneration"] == 2


def test_scaling_keeps_the_pod_template_and_is_told_once():
    life = training()
    template = life.one("Deployment")["spec"]["template"]
    assert life.edit(replicas=5).applied == []
    assert life.one("Deployment")["spec"]["template"] == template
    assert life.one("Deployment")["spec"]["replicas"] == life.status["actors"]["desired"] == 5
    assert [e.message for e in life.events if e.reason == "Scaled"] == [
        "Scaled the actors from 2 to 5"
    ]


def test_a_job_scaled_to_zero_says_why_it_stands_still():
    life = training().edit(replicas=0).settle(pod("learner", running()))
    assert life.state() == ("Running", "NoActors")


def test_a_deployment_scaled_behind_the_jobs_back_is_put_right():
    life = training()
    life.one("Deployment")["spec"]["replicas"] = 9
    assert life.settle().one("Deployment")["spec"]["replicas"] == 2


@pytest.mark.parametrize("kind", ["ConfigMap", "NetworkPolicy", "Service", "Deployment"])
def test_a_deleted_child_is_made_again(kind):
    life = training()
    del life.objects[kind, life.one(kind)["metadata"]["name"]]
    assert [child["kind"] for child in life.plan().apply] == [kind]


def test_nothing_is_made_for_a_job_that_is_being_deleted():
    life = training()
    life.objects.clear()
    life.job["metadata"]["deletionTimestamp"] = ago(0)
    assert life.plan() == Plan()


def test_the_end_removes_the_actors_and_keeps_the_learners_log():
    life = training().settle(pod("learner", SUCCESS))
    assert true_conditions(life) == {"Succeeded", "Finished"}
    assert life.kinds() == {"PersistentVolumeClaim", "ConfigMap", "NetworkPolicy", "Secret", "Job"}
    assert life.status["actors"]["desired"] == 0
    assert life.status["progress"] == {
        "envSteps": 900,
        "updates": 9,
        "envStepsPerSecond": 300,
        "updatesPerSecond": 3,
    }


def test_a_final_phase_outlives_its_pods_and_any_edit():
    life = training().settle(pod("learner", SUCCESS))
    ended = life.status["completionTime"]
    life.objects.clear()
    life.pods.clear()
    life.now += timedelta(days=1)
    life.edit(replicas=4)
    assert life.state() == ("Succeeded", "TargetReached")
    assert (life.status["completionTime"], life.objects) == (ended, {})


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        ({"algorithm": {}}, "exactly one"),
        ({"actors": {"template": {"spec": "big"}}}, "spec.actors.template.spec"),
        ({"learner": {"template": {"spec": {"containers": [{}]}}}}, "containers.0.name"),
    ],
)
def test_a_malformed_job_fails_and_leaves_nothing_running(spec, text):
    life = Life(rljob(**spec)).settle()
    assert life.state() == ("Failed", "InvalidJob")
    assert text in life.status["message"]
    assert life.events[-1].warning
    assert not life.kinds() & {"Job", "Deployment"}


def test_a_bad_edit_of_a_live_job_is_reported_until_it_is_undone():
    life = training().edit(template={"spec": "big"})
    assert (life.state(), life.applied) == (("Running", "InvalidJob"), [])
    assert life.edit(template={}).state() == ("Running", "Training")


@pytest.mark.parametrize(("invalid", "phase"), [(True, "Failed"), (False, "Pending")])
def test_a_refused_child_fails_the_job_only_if_the_spec_is_at_fault(invalid, phase):
    life = Life()
    life.job["status"] = life.plan().status.to_dict()
    plan = life.plan(refusal=Cause("InvalidJob" if invalid else "No", "Refused"))
    assert (plan.status.phase, plan.status.message) == (phase, "Refused")


def test_a_bad_edit_of_the_actors_does_not_keep_a_lost_learner_from_being_replaced():
    life = training().edit(template={"spec": "big"}).settle(pod("learner", exited(143)))
    assert life.one("Job")["metadata"]["name"] == "pong-learner-1"


def test_the_counts_do_not_fall_to_zero_while_a_new_learner_waits_for_its_first_actor():
    life = training().settle(readings=read(env_steps=7)).settle(readings=read())
    assert life.status["progress"]["envSteps"] == 7


def test_failing_storage_is_a_condition_and_one_event_each_way():
    life = training().settle(readings=read())
    assert life.condition("StorageFailing") is None
    for error in ("disk full", "disk still full"):
        life.settle(readings=read(storage_error=error))
    assert life.condition("StorageFailing")["message"] == "disk still full"
    assert true_conditions(life) == {"Running", "StorageFailing"}
    assert true_conditions(life.settle(readings=read())) == {"Running"}
    assert [(e.reason, e.warning) for e in life.events[-2:]] == [
        ("StorageFailing", True),
        ("StorageRecovered", False),
    ]
    assert life.messages("StorageFailing") == ["disk full"]


@pytest.mark.parametrize("role", ["learner", "actors"])
@pytest.mark.parametrize(
    "awaited", [{"code": {"configMap": "absent"}}, {"checkpoint": {"initFrom": "rljob://absent"}}]
)
def test_a_bad_template_is_refused_before_any_wait(role, awaited):
    assert Life(rljob(**awaited)).settle().state()[0] == "Pending"
    bad = {role: {"template": {"spec": {"hostPID": True}}}}
    assert Life(rljob(**awaited, **bad)).settle().state() == ("Failed", "InvalidJob")
