"""The CartPole in C as each actor's sidecar, and a factory that takes `index`."""

import subprocess

import pytest

from tests.e2e import faults
from tests.e2e.cluster import ROOT, TRAINER_IMAGE, manifest, run, until

SIDECAR = {
    "name": "simulator",
    "image": TRAINER_IMAGE,
    "command": ["rljob", "simulate", "--", "/opt/simulator/cartpole"],
    "volumeMounts": [{"name": "program", "mountPath": "/opt/simulator"}],
}
PROGRAM = {"name": "program", "configMap": {"name": "program", "defaultMode": 0o555}}


def kill(namespace, pod, pattern):
    script = f"""
        pid=$(grep -l "{pattern}" /proc/[0-9]*/cmdline | cut -d/ -f3 | sort -n | tail -n 1)
        test -n "$pid" && echo found && kill -KILL $pid
    """
    command = ["exec", pod, "--container=simulator", "--", "sh", "-c", script]
    assert "found" in run("kubectl", f"--namespace={namespace.name}", *command, check=False)


def restarts(namespace, pod):
    status = namespace.get("pod", pod)["status"]
    each = status["containerStatuses"] + status["initContainerStatuses"]
    return {own["name"]: own["restartCount"] for own in each}


@pytest.mark.long
def test_it_trains_across_a_killed_learner_a_killed_program_and_a_killed_sidecar(
    namespace, tmp_path
):
    source, program = ROOT / "examples/programs/cartpole.c", tmp_path / "cartpole"
    subprocess.run(["cc", "-O2", "-o", program, source, "-lm"], check=True)
    namespace.kubectl("create", "configmap", "program", f"--from-file={program}")
    template = {
        "spec": {"containers": [SIDECAR], "volumes": [PROGRAM], "shareProcessNamespace": True}
    }
    spec = {
        "environment": {"address": "localhost:10000"},
        "algorithm": {"appo": {}},
        "actors": {"replicas": 1, "envsPerActor": 8, "template": template},
        "checkpoint": {"intervalSeconds": 5},
        "stop": {"envSteps": 1_000_000},
    }
    namespace.apply(manifest("sidecar", **spec))
    learner = faults.updating(namespace, "sidecar")["pod"]
    [actor] = namespace.pod_names("sidecar", "actor")

    kill(namespace, actor, "^/opt/simulator/[c]artpole")
    until(lambda: "its episode is lost" in namespace.kubectl("logs", actor, "--container=actor"))
    faults.updating(namespace, "sidecar")
    kill(namespace, actor, "^simulate$")
    until(lambda: restarts(namespace, actor)["simulator"] == 1)
    faults.updating(namespace, "sidecar")
    faults.send(namespace, learner, "learner", "KILL")
    faults.updating(namespace, "sidecar", but_not=learner)

    namespace.patch("sidecar", stop={"meanReturn": 475})
    assert restarts(namespace, actor) == {"actor": 0, "simulator": 1}
    status = namespace.finished("sidecar", 300)
    assert status["reason"] == "TargetReached", status["message"]


def test_no_two_environments_share_an_index_while_the_actors_change(namespace):
    namespace.add_code()
    spec = {
        "code": {"configMap": "code"},
        "environment": {"factory": "tasks:seated"},
        "actors": {"replicas": 2, "envsPerActor": 2, "inference": "central"},
        "storage": {"uri": "memory://runs"},
        "stop": {"seconds": 600},
    }
    namespace.apply(manifest("seats", **spec))

    def seats():
        logs = (namespace.kubectl("logs", pod) for pod in faults.ready(namespace, "seats", "actor"))
        lines = (line for log in logs for line in log.splitlines())
        return sorted(int(line.split()[1]) for line in lines if line.startswith("seat "))

    until(lambda: seats() == [0, 1, 2, 3])
    namespace.kubectl("delete", "pod", namespace.pod_names("seats", "actor")[0])
    namespace.kubectl("scale", "rljob/seats", "--replicas=3")
    taken = until(lambda: len(own := seats()) == 6 and own)
    assert (len(set(taken)), max(taken) < 8) == (6, True)
