"""Jobs on two nodes, of which one is lost."""

import time

import pytest

from tests.e2e import faults
from tests.e2e.buckets import STORAGE
from tests.e2e.cluster import RLJOB, manifest, run, until
from tests.e2e.nodes import finish_with_one_history

pytestmark = pytest.mark.long

RECOVERY_SECONDS = 120


def cartpole(name, learner=(), actors=(), **spec):
    return manifest(
        name,
        code={"configMap": "code"},
        environment={"id": "tasks:SlowCartPole-v0", "kwargs": {"step_seconds": 0.002}},
        learner=dict(learner),
        actors={"envsPerActor": 16, **dict(actors)},
        checkpoint={"intervalSeconds": 5},
        stop={"envSteps": 10**9},
        **spec,
    )


def nodes(namespace, job, role):
    return [pod["spec"].get("nodeName") for pod in namespace.pods(job, role)]


def recovered(namespace, before, since):
    for job, progress in before.items():
        faults.updating(namespace, job, but_not=progress["pod"])
        print(f"{job} updates again after {(seconds := time.monotonic() - since):.0f} s")
        assert seconds < RECOVERY_SECONDS
        assert namespace.status(job)["learner"]["crashes"] == 0


@pytest.mark.parametrize("fault", ["cut", "power_off"])
def test_a_job_leaves_a_lost_node_and_its_old_learner_changes_nothing(
    namespace, worker, bucket, fault, tmp_path, monkeypatch
):
    """The actors are there too, so a learner that is cut off goes on training."""
    there = {"template": worker.template}
    bucket.add_secret(namespace, "bucket")
    namespace.add_code()
    namespace.apply(cartpole("volume", there, there))
    namespace.apply(cartpole("bucket", there, there, storage=STORAGE))
    before = {job: faults.updating(namespace, job) for job in ("volume", "bucket")}
    assert {nodes(namespace, job, "learner")[0] for job in before} == {worker.name}

    getattr(worker, fault)()
    since = time.monotonic()
    status = namespace.wait("volume", lambda status: status["reason"] != "Training", 90)
    assert (status["reason"], worker.name in status["message"]) == ("NodeLost", True)
    recovered(namespace, before, since)

    flags = ("volume", f"--namespace={namespace.name}")
    assert "carrying on from update" in run(RLJOB, "logs", *flags, "--no-follow")
    run(RLJOB, "pull", *flags, f"--out={tmp_path}/meanwhile")

    # Once it is back, the node tells the old learners to stop, and they try to save their work.
    worker.restore()
    until(lambda: len(namespace.get("pods")["items"]) == 4)
    assert namespace.status("volume")["device"] == "cpu"
    bucket.sign_in(monkeypatch)
    finish_with_one_history(namespace, before, tmp_path)


def test_the_learner_trains_on_while_its_actors_node_is_drained(namespace, worker, tmp_path):
    elsewhere = {"key": "metadata.name", "operator": "NotIn", "values": [worker.name]}
    terms = {"nodeSelectorTerms": [{"matchFields": [elsewhere]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    namespace.add_code()
    actors = {"replicas": 2, "template": worker.template}
    namespace.apply(cartpole("drained", {"template": {"spec": {"affinity": affinity}}}, actors))
    before = faults.updating(namespace, "drained")
    assert nodes(namespace, "drained", "actor") == [worker.name] * 2
    since = time.monotonic()
    worker.drain()
    assert faults.updating(namespace, "drained")["pod"] == before["pod"]
    print(f"updates again after {time.monotonic() - since:.0f} s")
    assert worker.name not in nodes(namespace, "drained", "actor")
    finish_with_one_history(namespace, ["drained"], tmp_path)


def test_two_learners_on_two_nodes_lose_one(namespace, worker, tmp_path):
    learners = {"matchLabels": {"rljob.dev/role": "learner"}}
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": learners, "maxSkew": 1}
    apart |= {"whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor"}
    learner = {"replicas": 2, "template": {"spec": {"topologySpreadConstraints": [apart]}}}
    namespace.add_code()
    namespace.apply(cartpole("pair", learner, {"replicas": 2}))
    before = faults.updating(namespace, "pair")
    assert len(set(nodes(namespace, "pair", "learner"))) == 2
    worker.cut()
    recovered(namespace, {"pair": before}, time.monotonic())
    # The survivor wrote a checkpoint, so no update was lost.
    assert faults.progress(namespace, "pair")["updates"] > before["updates"]
    worker.restore()
    until(lambda: len(namespace.get("pods")["items"]) == 4)
    finish_with_one_history(namespace, ["pair"], tmp_path)
