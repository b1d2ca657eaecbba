"""What the benchmarks on a cluster share. They need kubectl, and the chart installed."""

import contextlib
import json
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.measuring.jobs import manifest_of


class Namespace:
    def __init__(self, name: str) -> None:
        self.name = name

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        command = ["kubectl", f"--namespace={self.name}", *arguments]
        return subprocess.check_output(command, input=stdin, text=True)

    def get(self, *arguments: str) -> Any:
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def create_jobs(self, specs: dict[str, dict[str, Any]]) -> None:
        manifests = (manifest_of(name, spec) for name, spec in specs.items())
        self.kubectl("apply", "--filename=-", stdin="\n".join(manifests))

    def page(self, pod: str, page: str) -> str:
        return self.kubectl(
            "get", f"--raw=/api/v1/namespaces/{self.name}/pods/{pod}:9090/proxy/{page}"
        )


@contextlib.contextmanager
def scratch_namespace() -> Iterator[Namespace]:
    namespace = Namespace(f"rljob-benchmark-{uuid.uuid4().hex[:6]}")
    namespace.kubectl("create", "namespace", namespace.name)
    try:
        yield namespace
    finally:
        namespace.kubectl("delete", "namespace", namespace.name, "--wait=false")


def until(check: Callable[[], object], seconds: float, pause: float = 1) -> None:
    deadline = time.monotonic() + seconds
    while not check():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s")
        time.sleep(pause)
