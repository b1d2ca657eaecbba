"""Five jobs, and 300 faults in a seeded order. It takes about half an hour."""

import json
import random
import statistics
import subprocess
import time
import urllib.request
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.e2e import faults
from tests.e2e.buckets import STORAGE
from tests.e2e.cluster import manifest, until
from tests.e2e.nodes import finish_with_one_history

pytestmark = pytest.mark.long

CENTRAL = {"inference": "central"}
JOBS = {
    "impala": {"algorithm": {"impala": {"batchSize": 64, "unrollLength": 8}}},
    "appo": {"algorithm": {"appo": {"batchSize": 64, "unrollLength": 8}}, "storage": STORAGE},
    "ppo": {"algorithm": {"ppo": {"batchSize": 64, "unrollLength": 8, "epochs": 1}}},
    "dqn": {"algorithm": {"dqn": {"learningStarts": 32, "capacity": 5000, "replayRatio": 2}}},
    "apex": {
        "algorithm": {"apex": {"learningStarts": 32, "capacity": 5000, "batchSize": 32}},
        "storage": STORAGE,
    },
}
OF_THE_CLUSTER = ["cut", "power_off", "reboot", "drain", "kill_operator"] * 2
OF_A_JOB = ["kill_actor", "evict_actor", "kill_learner", "evict_learner", "scale", "suspend"]
FAULTS = 300


@pytest.fixture
def api():
    """Reads through one proxy, since a kubectl for each look would take the pods' cores."""
    with subprocess.Popen(["kubectl", "proxy", "--port=0"], stdout=subprocess.PIPE) as proxy:
        address = proxy.stdout.readline().split()[-1].decode()
        yield lambda path: json.load(urllib.request.urlopen(f"http://{address}{path}", timeout=3))
        proxy.kill()


class Storm:
    """Each fault of a job returns the learner's pod, if it has put an end to it."""

    def __init__(self, namespace, api):
        self.namespace, self.api = namespace, api
        self.pods_path = f"/api/v1/namespaces/{namespace.name}/pods"
        self.seconds = defaultdict(list)

    def pods(self, job, role):
        found = self.api(
            f"{self.pods_path}?labelSelector=rljob.dev/job={job},rljob.dev/role={role}"
        )
        return {
            pod["metadata"]["name"]: pod["spec"]["nodeName"]
            for pod in found["items"]
            if "deletionTimestamp" not in pod["metadata"]
            and any(each["ready"] for each in pod["status"].get("containerStatuses", ()))
        }

    def one(self, job, role):
        return min(until(lambda: self.pods(job, role), 400))

    def recover(self, job, fault, since, but_not=None):
        seen = {}

        def updating():
            with suppress(OSError):
                for pod in self.pods(job, "learner").keys() - {but_not}:
                    progress = self.api(f"{self.pods_path}/{pod}:9090/proxy/progress")
                    if progress["envSteps"]:
                        return progress["updates"] > seen.setdefault(pod, progress["updates"])
            return False

        until(updating, 400, pause=0.5)
        self.seconds[fault].append(time.monotonic() - since)

    def kill(self, job, role):
        """None if the pod still seems ready, but its program has not come back from a kill."""
        pod, since = self.one(job, role), time.monotonic()
        with suppress(AssertionError):
            faults.send(self.namespace, pod, role, "KILL")
            return pod, since
        return None

    def deal(self, job, names):
        for name in names:
            role = "actor" if name.endswith("actor") else "learner"
            pod, since = self.one(job, role), time.monotonic()
            if name.startswith("kill"):
                pod, since = until(lambda role=role: self.kill(job, role), 400)
            elif name.startswith("evict"):
                faults.evict(self.namespace, pod)
            elif name == "scale":
                other = 3 - self.namespace.get("rljob", job)["spec"]["actors"]["replicas"]
                self.namespace.patch(job, actors={"replicas": other})
            else:
                self.namespace.patch(job, suspend=True)
                self.namespace.wait(job, lambda status: status["phase"] == "Suspended")
                self.namespace.patch(job, suspend=False)
            self.recover(job, name, since, pod if role == "learner" and name != "scale" else None)


def test_no_job_is_lost(namespace, operator, worker, bucket, api, tmp_path, monkeypatch):
    bucket.add_secret(namespace, "bucket")
    namespace.add_code()
    for name, spec in JOBS.items():
        shared = {
            "code": {"configMap": "code"},
            "environment": {"id": "tasks:SlowCartPole-v0", "kwargs": {"step_seconds": 0.02}},
            "actors": {"envsPerActor": 4, **({} if name == "impala" else CENTRAL)},
            "checkpoint": {"intervalSeconds": 5},
            "stop": {"envSteps": 10**9},
            "backoffLimit": FAULTS,
        }
        namespace.apply(manifest(name, **shared | spec))
    storm, dice, killed = Storm(namespace, api), random.Random(0), defaultdict(int)
    each = (FAULTS - len(OF_THE_CLUSTER)) // len(JOBS)
    hands = {job: dice.choices(OF_A_JOB, k=each) for job in JOBS}

    with ThreadPoolExecutor(len(JOBS)) as pool:

        def for_all(function):
            list(pool.map(function, JOBS))

        for_all(lambda job: storm.recover(job, "start", time.monotonic()))
        del storm.seconds["start"]
        for turn, fault in enumerate(dice.sample(OF_THE_CLUSTER, len(OF_THE_CLUSTER))):
            for_all(lambda job, n=turn: storm.deal(job, hands[job][n :: len(OF_THE_CLUSTER)]))
            there = {
                job: pod
                for job in JOBS
                for pod, node in storm.pods(job, "learner").items()
                if node == worker.name and fault != "kill_operator"
            }
            since = time.monotonic()
            if fault == "kill_operator":
                operator.kubectl("delete", "pods", "--all", "--grace-period=0", "--force")
            elif fault == "reboot":
                worker.power_off()
                worker.restore()
            else:
                getattr(worker, fault)()
            for_all(lambda job, f=fault, s=since, t=there: storm.recover(job, f, s, t.get(job)))
            worker.restore()
            for_all(lambda job: storm.recover(job, "mended", time.monotonic()))
            del storm.seconds["mended"]
            print(f"{fault}, with {len(there)} learners there: {storm.seconds[fault][-5:]}")

    everything = [seconds for each in storm.seconds.values() for seconds in each]
    for name, seconds in {**storm.seconds, "all": everything}.items():
        print(f"{name}: median {statistics.median(seconds):.1f} s, worst {max(seconds):.1f} s")
    for job, hand in hands.items():
        killed[job] = namespace.status(job)["learner"]["crashes"] - hand.count("kill_learner")
    bucket.sign_in(monkeypatch)
    finish_with_one_history(namespace, JOBS, tmp_path)
    assert killed == dict.fromkeys(JOBS, 0), "only a kill is a crash"
