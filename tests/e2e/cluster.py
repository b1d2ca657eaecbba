"""Driving a cluster as a user does: with kubectl."""

import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
OPERATOR_IMAGE = os.environ.get("RLJOB_OPERATOR_IMAGE", "rljob-operator:0.1.0")
TRAINER_IMAGE = os.environ.get("RLJOB_TRAINER_IMAGE", "rljob-trainer:0.1.0")
RLJOB = Path(sys.executable).with_name("rljob")
RELEASE = "rljob-e2e"
# All the tests' pods must fit on a small node at once.
SMALL_REQUESTS = [
    f"jobs.defaultRequests.{role}.{request}"
    for role in ("learner", "actor", "server", "study")
    for request in ("cpu=10m", "memory=32Mi")
]


def run(*command, stdin=None, check=True):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 or not check, f"{' '.join(map(str, command))}\n{done.stderr}"
    return done.stdout


def until(check, seconds=120, pause=1):
    """The first truthy value of `check`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > deadline:
            pytest.fail(f"the condition did not hold within {seconds} s")
        time.sleep(pause)
    return value


def manifest(name, **spec):
    defaults = {
        "environment": {"id": "CartPole-v1"},
        "algorithm": {"impala": {}},
        "stop": {"envSteps": 5000},
    }
    if "step_seconds" in spec.get("environment", {}).get("kwargs", {}):
        # It sleeps so as to leave the cores to other pods, which workers would undo.
        spec["actors"] = {"workers": False} | spec.get("actors", {})
    return {
        "apiVersion": "rljob.dev/v1alpha1",
        "kind": "RLJob",
        "metadata": {"name": name},
        "spec": defaults | spec,
    }


def fake_job(name, script=None, **spec):
    """A job that needs neither PyTorch nor a volume. Its namespace needs `add_code("fakes")`."""
    defaults = {
        "environment": {"id": "Fake-v0", "kwargs": script or {}},
        "image": OPERATOR_IMAGE,
        "code": {"configMap": "fakes"},
        "storage": {"uri": "memory://runs"},
    }
    return manifest(name, **defaults | spec)


class Namespace:
    def __init__(self, name):
        self.name = name

    def kubectl(self, *arguments, stdin=None):
        return run("kubectl", "--namespace", self.name, *arguments, stdin=stdin)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def apply(self, obj):
        self.kubectl("apply", "--filename=-", stdin=json.dumps(obj))

    def patch(self, job, **spec):
        self.kubectl("patch", "rljob", job, "--type=merge", "--patch", json.dumps({"spec": spec}))

    def add_code(self, folder="code"):
        files = [f"--from-file={path}" for path in (ROOT / "tests/e2e" / folder).glob("*.py")]
        self.kubectl("create", "configmap", folder, *files)

    def status(self, job):
        return self.get("rljob", job).get("status", {})

    def wait(self, job, check, seconds=120):
        """The first status that passes `check`. A job that ends without one fails at once."""

        def passing():
            status = self.status(job)
            if status and check(status):
                return status
            assert "completionTime" not in status, f"{status['phase']}: {status['message']}"
            return None

        return until(passing, seconds)

    def finished(self, job, seconds=180):
        return self.wait(job, lambda status: "completionTime" in status, seconds)

    def pods(self, job, role):
        pods = self.get("pods", f"--selector=rljob.dev/job={job},rljob.dev/role={role}")["items"]
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def pod_names(self, job, role):
        return [pod["metadata"]["name"] for pod in self.pods(job, role)]

    def events(self, job):
        fields = f"--field-selector=involvedObject.kind=RLJob,involvedObject.name={job}"
        return self.get("events", fields)["items"]

    def page(self, pod, page):
        path = f"/api/v1/namespaces/{self.name}/pods/{pod}:9090/proxy/{page}"
        return self.kubectl("get", "--raw", path)

    def samples(self, pod, metric):
        families = text_string_to_metric_families(self.page(pod, "metrics"))
        return [sample for family in families for sample in family.samples if sample.name == metric]

    def children(self, job):
        kinds = "pods,jobs,deployments,replicasets,services,configmaps,persistentvolumeclaims"
        kinds += ",secrets,networkpolicies"
        selector = f"--selector=rljob.dev/job={job}"
        return self.kubectl("get", kinds, selector, "--output=name").split()


@contextmanager
def restricted_namespace(name=None):
    namespace = Namespace(name or f"rljob-e2e-{uuid.uuid4().hex[:6]}")
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": namespace.name, "labels": labels}
    namespace.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    try:
        yield namespace
    finally:
        # Pytest shows this for a test that failed.
        print(namespace.kubectl("describe", "rl"), namespace.kubectl("get", "pods"))
        namespace.kubectl("delete", "rl", "--all", "--wait=false")
        run("kubectl", "delete", "namespace", namespace.name, f"--wait={name is not None}")


def install(namespace, *values):
    """Installs or upgrades the chart, with `values` over the images under test."""
    images = []
    for key, image in (("image", OPERATOR_IMAGE), ("trainerImage", TRAINER_IMAGE)):
        repository, _, tag = image.rpartition(":")
        images += [f"{key}.repository={repository}", f"{key}.tag={tag}"]
    settings = (f"--set={value}" for value in (*images, *SMALL_REQUESTS, *values))
    flags = [f"--namespace={namespace.name}", *settings]
    run("helm", "upgrade", "--install", RELEASE, ROOT / "helm/rljob", "--wait", *flags)


@contextmanager
def installed_operator():
    """Gives the operator's namespace."""
    with restricted_namespace(RELEASE) as namespace:
        try:
            install(namespace)
            yield namespace
        finally:
            run("helm", "uninstall", RELEASE, f"--namespace={RELEASE}", "--ignore-not-found")
