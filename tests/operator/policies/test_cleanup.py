from datetime import timedelta

import pytest

from rljob_operator.policies.cleanup import DELETION_GRACE
from tests.operator.builders import Life, pod, reported, rljob, running, started, training


def namesake():
    job = rljob()
    job["metadata"]["uid"] = "second-2"
    return job


def test_a_new_learner_waits_for_the_old_one_but_not_for_ever():
    life = training().settle(pod("learner", running(), deleted=0))
    assert life.state() == ("Pending", "WaitingForCleanup")
    assert "Job" not in life.kinds()
    assert life.plan().wake_after
    life.now += DELETION_GRACE + timedelta(seconds=1)
    assert "Job" in life.settle().kinds()


@pytest.mark.parametrize("retain", [True, False])
def test_a_namesake_makes_nothing_until_the_old_children_are_gone(retain):
    old = started(storage={"retain": retain})
    life = Life(namesake(), old.objects.values()).settle()
    assert (life.state(), life.applied) == (("Pending", "WaitingForCleanup"), [])

    life.objects = {k: o for k, o in life.objects.items() if "ownerReferences" not in o["metadata"]}
    assert ("PersistentVolumeClaim" in life.settle().applied) != retain
    assert life.status["runFolder"]["path"] != old.status["runFolder"]["path"]


def test_a_namesake_waits_for_the_old_actors():
    assert Life(namesake()).settle(pod("actor", running())).applied == []


def test_a_namesake_does_not_inherit_the_old_outcome():
    life = Life(namesake()).settle(pod("learner", reported("Succeeded", "TargetReached")))
    assert life.state() == ("Pending", "Starting")


def test_an_object_that_only_bears_the_label_is_not_in_the_way():
    mine = {"kind": "ConfigMap", "metadata": {"name": "x", "labels": {"rljob.dev/job": "pong"}}}
    assert "Job" in Life(others=[mine]).settle().kinds()


def test_an_object_that_the_job_owns_without_controlling_it_is_not_in_the_way():
    owner = {"kind": "RLJob", "uid": rljob()["metadata"]["uid"]}
    metadata = {"name": "x", "labels": {"rljob.dev/job": "pong"}, "ownerReferences": [owner]}
    assert "Job" in Life(others=[{"kind": "ConfigMap", "metadata": metadata}]).settle().kinds()
