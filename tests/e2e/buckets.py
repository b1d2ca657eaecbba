"""A real S3 server that pods can reach."""

import json
import os
import secrets
import shutil
import socket
import subprocess
from contextlib import contextmanager

import s3fs

from tests.e2e.cluster import until

# This machine's address as the pods see it.
HOST = os.environ.get("RLJOB_TEST_HOST", "10.244.0.1")
STORAGE = {"uri": "s3://runs/team", "secretName": "bucket"}


def free_ports(count):
    sockets = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Bucket:
    name = "runs"

    def __init__(self, process, port, key, secret):
        self.process = process
        self.credentials = {
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        }
        self.files = s3fs.S3FileSystem(
            key=key, secret=secret, endpoint_url=f"http://{HOST}:{port}", use_listings_cache=False
        )

    def add_secret(self, namespace, name, **changes):
        values = [f"--from-literal={k}={v}" for k, v in (self.credentials | changes).items()]
        namespace.kubectl("create", "secret", "generic", name, *values)

    def sign_in(self, monkeypatch):
        # A cached client would still have the address of an earlier module's server.
        s3fs.S3FileSystem.clear_instance_cache()
        for name, value in self.credentials.items():
            monkeypatch.setenv(name, value)

    def is_writable(self):
        try:
            if not self.files.exists(self.name):
                self.files.mkdir(self.name)
            self.files.pipe_file(f"{self.name}/ready", b"yes")
        except Exception:
            return False
        return True


@contextmanager
def seaweed(folder):
    assert shutil.which("weed"), "these tests need SeaweedFS's `weed` on the path"
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    identity = {"name": "test", "actions": ["Admin", "Read", "Write", "List"]}
    identity["credentials"] = [{"accessKey": key, "secretKey": secret}]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = ["weed", "server", "-s3", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}"]
    command += [
        f"-s3.config={folder}/s3.json",
        "-master.volumeSizeLimitMB=64",
        "-master.telemetry=false",
    ]
    command += ["-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())]
    with (
        (folder / "weed.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            bucket = Bucket(process, ports["s3.port"], key, secret)
            until(bucket.is_writable, 60)
            yield bucket
        finally:
            process.kill()
