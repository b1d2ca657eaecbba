"""Where autoscaling ends, from below and from above, against a sweep over the number of actors."""

import argparse
import json
import time
from typing import Any

from benchmarks import ROOT
from benchmarks.cluster.namespace import Namespace, scratch_namespace, until

_PLANT = ROOT / "benchmarks/simulators/plant.py"
_SPEC = {
    "code": {"configMap": "plant"},
    "environment": {"factory": f"{_PLANT.stem}:SlowCartPole"},
    "model": {"torso": f"{_PLANT.stem}:SlowTorso"},
    "algorithm": {"impala": {"unrollLength": 8, "batchSize": 64}},
    "actors": {"envsPerActor": 2, "workers": False},
    "stop": {"seconds": 7200},
}
# The best count is the fewest actors that reach this share of the sweep's highest speed.
_NEARLY = 0.95
_RATE_SECONDS = 12
_QUIET_SECONDS = 120


class Job:
    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        namespace.kubectl("create", "configmap", "plant", f"--from-file={_PLANT}")
        namespace.create_jobs({"plant": _SPEC})
        namespace.kubectl("wait", "--for=condition=Running", "rljob/plant", "--timeout=300s")
        namespace.kubectl("wait", "--for=condition=Ready", "pods", "--all", "--timeout=300s")

    def progress(self) -> Any:
        (pod,) = self._namespace.get("pods", "--selector=rljob.dev/role=learner")["items"]
        return json.loads(self._namespace.page(pod["metadata"]["name"], "progress"))

    def edit(self, **actors: Any) -> None:
        patch = json.dumps({"spec": {"actors": actors}})
        self._namespace.kubectl("patch", "rljob/plant", "--type=merge", "--patch", patch)

    def hold(self, actors: int) -> Any:
        self.edit(replicas=actors, autoscale=None)
        until(lambda: self.progress()["actors"] == actors, 300)
        time.sleep(_RATE_SECONDS)
        return self.progress()

    def autoscale(self, start: int, most: int) -> None:
        self.hold(start)
        self.edit(autoscale={"maxReplicas": most})
        started = moved = time.monotonic()
        count = start
        while time.monotonic() - moved < _QUIET_SECONDS:
            time.sleep(2)
            state = self._namespace.get("rljob/plant")["status"]["autoscaler"]
            if state["replicas"] != count:
                count, moved = state["replicas"], time.monotonic()
                print(f"  {moved - started:3.0f} s: {count}, as {state['message']}", flush=True)
        print(f"from {start}: {count} actors, unchanged for {_QUIET_SECONDS} s", flush=True)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--most", type=int, default=10, help="the top of the sweep")


def main(arguments: argparse.Namespace) -> None:
    most = arguments.most
    with scratch_namespace() as namespace:
        job, speeds = Job(namespace), {}
        for actors in range(1, most + 1):
            progress = job.hold(actors)
            speeds[actors] = progress["envStepsPerSecond"]
            print(
                f"{actors:2} actors: {speeds[actors]:4.0f} steps/s; the learner waits "
                f"{progress['learnerWaiting']:.0%}, the actors {progress['actorsWaiting']:.0%}",
                flush=True,
            )
        best = min(n for n, speed in speeds.items() if speed >= _NEARLY * max(speeds.values()))
        print(f"best: {best} actors")
        for start in (most, 1):
            job.autoscale(start, most)
