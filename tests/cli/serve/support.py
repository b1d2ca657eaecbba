"""Running `rljob serve`."""

import contextlib
import re
import subprocess
import sys
from typing import NamedTuple

import urllib3
from prometheus_client.parser import text_string_to_metric_families

INFER = "/v2/models/policy/infer"


class Server(NamedTuple):
    folder: object
    addresses: dict
    pool: object
    pid: int

    def post(self, path=INFER, **body):
        return self.pool.request("POST", path, **body)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(
            self.pool.request("GET", "/metrics").data.decode()
        )
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )


@contextlib.contextmanager
def serving(folder, *flags, before=()):
    command = [*before, sys.executable, "-m", "rljob_cli", "serve", folder, "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = re.findall(r"127\.0\.0\.1:\d+", process.stdout.readline())
            pool = urllib3.connection_from_url(f"http://{found[0]}", maxsize=16, retries=False)
            addresses = dict(zip(("http", "grpc"), found, strict=True))
            yield Server(folder, addresses, pool, process.pid)
        finally:
            process.terminate()
        assert process.wait() == 0
