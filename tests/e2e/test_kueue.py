"""Jobs under Kueue. They are skipped unless the cluster has it."""

import json

import pytest

from tests.e2e.cluster import fake_job, manifest, run, until

pytestmark = pytest.mark.long

KUEUE = "kueue.x-k8s.io"
ASKS = {"resources": {"requests": {"cpu": "10m"}}}
PODS = {"learner": ASKS, "actors": ASKS | {"replicas": 2}}


@pytest.fixture
def queue(namespace):
    """With quota for two jobs."""
    if not run("kubectl", "get", "crd", f"workloads.{KUEUE}", check=False):
        pytest.skip("the cluster has no Kueue")
    name = namespace.name
    flavors = [{"name": name, "resources": [{"name": "cpu", "nominalQuota": "60m"}]}]
    cluster_queue = {
        "namespaceSelector": {},
        "preemption": {"withinClusterQueue": "LowerPriority"},
        "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}],
    }
    parts = {
        "ResourceFlavor": {"spec": {"nodeLabels": {"kubernetes.io/os": "linux"}}},
        "ClusterQueue": {"spec": cluster_queue},
        "LocalQueue": {"spec": {"clusterQueue": name}},
        "WorkloadPriorityClass": {"value": 100},
    }
    for kind, part in parts.items():
        head = {"apiVersion": f"{KUEUE}/v1beta2", "kind": kind, "metadata": {"name": name}}
        namespace.apply(head | part)

    def submit(job, **labels):
        job["metadata"]["labels"] = {f"{KUEUE}/queue-name": name} | labels
        namespace.apply(job)

    yield submit
    namespace.kubectl("delete", ",".join(parts), name, "--wait=false")


def reason(namespace, job, wanted):
    return namespace.wait(job, lambda status: status["reason"] == wanted)


def test_six_jobs_with_quota_for_two_all_finish(namespace, queue):
    for number in range(6):
        queue(manifest(f"job-{number}", **PODS))
    most = 0

    def all_finished():
        nonlocal most
        pods = namespace.get("pods", "--field-selector=status.phase=Running")["items"]
        most = max(most, len({pod["metadata"]["labels"]["rljob.dev/job"] for pod in pods}))
        jobs = namespace.get("rljobs")["items"]
        return all(job.get("status", {}).get("phase") == "Succeeded" for job in jobs)

    until(all_finished, 400, pause=2)
    assert most == 2
    until(lambda: not namespace.get("workloads")["items"])


def test_a_job_is_preempted_whole_and_comes_back(namespace, queue):
    namespace.add_code("fakes")
    queue(fake_job("large", learner=ASKS, actors=ASKS | {"replicas": 4}))
    reason(namespace, "large", "Training")
    selector = {"kubernetes.io/os": "linux"}
    assert all(pod["spec"]["nodeSelector"] == selector for pod in namespace.get("pods")["items"])

    queue(fake_job("urgent", **PODS), **{f"{KUEUE}/priority-class": namespace.name})
    reason(namespace, "urgent", "Training")
    assert "insufficient" in until(lambda: namespace.status("large")["message"].partition(": ")[2])
    assert not namespace.pods("large", "actor")
    namespace.kubectl("delete", "rljob", "urgent")
    assert reason(namespace, "large", "Training")["learner"] == {"restarts": 0, "crashes": 0}

    # Scaling down frees quota for the next job, and scaling up again must wait for it.
    queue(fake_job("next", **PODS))
    reason(namespace, "next", "Queued")
    namespace.patch("large", actors={"replicas": 2})
    reason(namespace, "next", "Training")
    namespace.patch("large", actors={"replicas": 4})
    reason(namespace, "large", "Queued")
    namespace.patch("next", suspend=True)
    reason(namespace, "large", "Training")


def test_a_deactivated_workload_stops_its_job_until_it_is_active_again(namespace, queue):
    namespace.add_code("fakes")
    queue(fake_job("held", **PODS))
    reason(namespace, "held", "Training")
    workload = namespace.kubectl("get", "workloads", "--output=name").strip()
    for active, wanted in ((False, "Queued"), (True, "Training")):
        patch = json.dumps({"spec": {"active": active}})
        namespace.kubectl("patch", workload, "--type=merge", "--patch", patch)
        reason(namespace, "held", wanted)


def test_a_priority_class_or_a_queue_that_is_missing_is_named(namespace, queue):
    queue(fake_job("proud"), **{f"{KUEUE}/priority-class": "absent"})
    queue(fake_job("lost"), **{f"{KUEUE}/queue-name": "nowhere"})
    assert (
        "no WorkloadPriorityClass absent" in reason(namespace, "proud", "ChildRefused")["message"]
    )
    namespace.wait("lost", lambda status: "nowhere" in status["message"])
