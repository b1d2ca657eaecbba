"""Clients that misbehave, against a real server whose memory and open files are capped.

With `-s`, it prints the server's peak memory in each case.
"""

import contextlib
import gzip
import json
import os
import re
import resource
import socket
import sys
import time
from pathlib import Path

import grpc
import numpy as np
import pytest
import urllib3
from gymnasium.spaces import Box, Discrete, Text
from tritonclient.grpc.service_pb2 import ModelInferRequest

from rljob.envs.agents import SOLE_AGENT, AgentSpaces
from rljob.policies import policy_files
from rljob.policies.planning import plan
from rljob.policies.torch_policy import weights_of
from tests.cli.serve import frames
from tests.cli.serve.support import INFER, serving
from tests.support import job

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")]

MIB, GZIP = 2**20, {"Content-Encoding": "gzip"}
METHOD = "/inference.GRPCInferenceService/ModelInfer"
# The system refuses to allocate beyond this, so a fault cannot take the machine down.
MORE_MEMORY, FILES = 1024 * MIB, 512
SEEN = {"name": "observation", "datatype": "FP32", "shape": [1, 1], "data": [0]}


def mib_of(server, field):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) >> 10


@contextlib.contextmanager
def capped(folder, seen, action=None, **spec):
    spaces = {SOLE_AGENT: AgentSpaces(seen, action or Discrete(2))}
    policies = plan(job(model={"hiddenSizes": [2]}, **spec), spaces)[1]
    policy_files.save(folder, [each.spec for each in policies.values()], weights_of(policies))
    with serving(folder, before=["prlimit", f"--nofile={FILES}"]) as server:
        most = mib_of(server, "VmData") * MIB + MORE_MEMORY
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (most, most))
        yield server


@contextlib.contextmanager
def bounded(server):
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")
    yield
    case = os.environ["PYTEST_CURRENT_TEST"].partition("::")[2]
    print(f"\n{mib_of(server, 'VmHWM')} MiB in {case}")
    assert mib_of(server, "VmHWM") < 1024


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with capped(tmp_path_factory.mktemp("policy"), Box(-1, 1, (1,)), Box(-1, 1, (64,))) as made:
        yield made


@pytest.fixture
def connect(server):
    """Afterwards, and before these connections close, new clients must be answered."""

    def connect(protocol, sent=b""):
        host, port = server.addresses[protocol].split(":")
        made = stack.enter_context(socket.create_connection((host, int(port)), timeout=20))
        with contextlib.suppress(ConnectionError):
            made.sendall(sent)
        return made

    with contextlib.ExitStack() as stack, bounded(server):
        yield connect
        deadline = time.monotonic() + 20
        while (found := ask_anew(server)) != (200, "OK"):
            assert time.monotonic() < deadline, found
            time.sleep(0.2)


def message(rows=1):
    described = {"name": "observation", "datatype": "FP32", "shape": [rows, 1]}
    raw = [bytes(4 * rows)]
    request = ModelInferRequest(model_name="policy", inputs=[described], raw_input_contents=raw)
    return request.SerializeToString()


def code_of(server, sent):
    with grpc.insecure_channel(server.addresses["grpc"], compression=grpc.Compression.Gzip) as own:
        return own.unary_unary(METHOD).future(sent, timeout=20).code().name


def ask_anew(server):
    with urllib3.connection_from_url(f"http://{server.addresses['http']}", retries=False) as pool:
        response = pool.request("POST", INFER, json={"inputs": [SEEN]}, timeout=20)
    return response.status, code_of(server, message())


def head(size):
    return f"POST {INFER} HTTP/1.1\r\nHost: server\r\nContent-Length: {size}\r\n\r\n".encode()


def field(number, contents):
    """A protobuf field of bytes, whose length is padded to four."""
    length = bytes(len(contents) >> 7 * place & 127 | 128 * (place < 3) for place in range(4))
    return bytes([number << 3 | 2]) + length + contents


def with_data(text):
    return json.dumps({"inputs": [SEEN]}).encode().replace(b"[0]", b"[%b]" % text)


# It comes first, since the server may still be refusing an earlier test's backlog.
@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_idle_connections_lock_nobody_out(server, connect, protocol):
    for _ in range(FILES + 100):
        connect(protocol, frames.greeting() if protocol == "grpc" else b"")
    assert ask_anew(server) == (200, "OK")


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (lambda: with_data(b'"%b"' % (b"x" * 2000) + b",0" * 200_000), 400),
        (lambda: with_data(b'["%b"]' % (b"x" * 2000) + b",[0]" * 200_000), 400),
        (lambda: with_data(b"{}" + b",{}" * 5_000_000), 413),
        (lambda: with_data(b'{"":0}' + b',{"":0}' * 349_000), 400),
        (lambda: with_data(b"[" * 900 + b"]" * 900), 400),
        (lambda: json.dumps({"inputs": [SEEN], "id": "x" * MIB}).encode(), 400),
    ],
    ids=["text", "nested-text", "wide", "widest-allowed", "deep", "id"],
)
def test_a_small_body_cannot_grow_large(server, connect, body, status):
    assert server.post(body=gzip.compress(body(), 1), headers=GZIP).status == status


@pytest.mark.parametrize(
    ("added", "code"),
    [
        (lambda: b"\x2a\0" * 8_000_000, "INVALID_ARGUMENT"),
        (lambda: field(5, field(5, field(3, bytes(16_000_000)))), "RESOURCE_EXHAUSTED"),
        (lambda: field(5, field(2, b"FP32") + field(3, b"\1" * 16_000_000)), "INVALID_ARGUMENT"),
    ],
    ids=["inputs", "elements", "axes"],
)
def test_a_small_message_cannot_grow_large(server, connect, added, code):
    assert code_of(server, field(1, b"policy") + added()) == code


def test_stalled_uploads_stay_within_the_budget(connect):
    sent = head(16 * MIB) + bytes(15 * MIB)
    uploads = [connect("http", sent) for _ in range(80)]
    assert uploads[40].recv(100).startswith(b"HTTP/1.1 429")


def test_abandoned_and_refused_uploads_are_freed(server, connect):
    for _ in range(80):
        connect("http", head(16 * MIB) + bytes(15 * MIB)).close()
    refused = np.full((4096, 900), np.nan, np.float32)
    for _ in range(80):
        assert post_raw(server, refused, "FP32") in (400, 429)


def test_stalled_calls_stay_within_the_budget(connect):
    begun = MIB.to_bytes(5) + bytes(MIB // 4)
    for _ in range(40):
        calls = (frames.call(stream, METHOD, begun, ends=False) for stream in range(1, 200, 2))
        frames.send_in_window(connect("grpc", frames.greeting()), calls)
    empty = (frames.call(stream, METHOD, b"") for stream in range(1, 30_000, 2))
    connect("grpc", frames.greeting() + b"".join(empty))


@pytest.mark.long
@pytest.mark.parametrize(
    ("protocol", "rows", "calls"), [("http", 4096, 4), ("grpc", 4096, 20), ("grpc", 1, 1500)]
)
def test_unread_answers_do_not_pile_up(server, connect, protocol, rows, calls):
    if protocol == "http":
        body = json.dumps({"inputs": [SEEN | {"shape": [rows, 1], "data": [1] * rows}]}).encode()
        sent = (head(len(body)) + body) * calls + b"GET /v2 HTTP/1.1\r\n\r\n" * 10_000
    else:
        body = gzip.compress(message(rows))
        body = b"\1" + len(body).to_bytes(4) + body
        each = (frames.call(2 * n + 1, METHOD, body, grpc_encoding="gzip") for n in range(calls))
        sent = frames.greeting(window=0) + b"".join(each)
    for _ in range(150):
        connect(protocol, sent)
    before = None
    while before != (before := server.metric("rljob_serve_request_seconds_count")):
        time.sleep(1)


def post_raw(server, array, datatype, **parameters):
    described = {"name": "observation", "datatype": datatype, "shape": array.shape}
    described["parameters"] = {"binary_data_size": array.nbytes}
    text = json.dumps({"inputs": [described], "parameters": parameters}).encode()
    headers = {"Inference-Header-Content-Length": str(len(text))}
    return server.post(body=text + array.tobytes(), headers=headers).status


@pytest.mark.long
def test_indices_do_not_all_become_one_hot_at_once(tmp_path):
    with capped(tmp_path, Discrete(100_000)) as server, bounded(server):
        assert post_raw(server, np.arange(4096), "INT64") == 200


@pytest.mark.long
def test_only_as_many_episodes_are_opened_as_fit(tmp_path):
    stacked = {"agent": [{"name": "StackFrames"}]}
    seen, rows = Box(0, 255, (100_000,), np.uint8), np.zeros((100, 100_000), np.uint8)
    with capped(tmp_path, seen, connectors=stacked) as server, bounded(server):
        found = [
            post_raw(server, rows, "UINT8", sequence_id=n, sequence_start=True)
            for n in range(1, 40)
        ]
    assert found == [200] * 7 + [429] * 32


@pytest.mark.long
def test_long_texts_are_not_remembered(tmp_path):
    with capped(tmp_path, Text(20)) as server, bounded(server):
        for text, status in ("go left", 200), ("ab " * MIB, 400):
            said = SEEN | {"datatype": "BYTES", "shape": [1], "data": [text]}
            assert server.post(json={"inputs": [said]}).status == status
