"""The latency and throughput of `rljob serve`, over HTTP and gRPC.

Each client sends one observation, and the next when it has the answer. The clients share the
machine with the server, so they are h2load's, from nghttp2, which send prepared bytes. With
--triton they are Triton's own, in one Python process.
"""

import argparse
import asyncio
import contextlib
import json
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import tritonclient.grpc.aio
import tritonclient.http.aio
import uvloop
from tritonclient.grpc.service_pb2 import ModelInferRequest
from tritonclient.utils import triton_to_np_dtype

from benchmarks.measuring import policies, report
from benchmarks.measuring.versions import Version, versions
from rljob.policies import load_torch_policies

_TRITON = {"HTTP": tritonclient.http.aio, "gRPC": tritonclient.grpc.aio}
_PATHS = {"HTTP": "/v2/models/policy/infer", "gRPC": "/inference.GRPCInferenceService/ModelInfer"}
_JSON_NUMBERS = 100
_FIGURES = {
    "Requests/s": ",.0f",
    "Median ms": ".2f",
    "p99 ms": ".2f",
    "Server µs": ".0f",
    "Clients µs": ".0f",
}


class Load(NamedTuple):
    protocol: str
    clients: int
    connections: int


# The gRPC clients of one process share a connection, unless they are told not to.
LOADS = {
    "http-1": Load("HTTP", 1, 1),
    "grpc-1": Load("gRPC", 1, 1),
    "http-64": Load("HTTP", 64, 64),
    "grpc-64": Load("gRPC", 64, 1),
    "grpc-64-apart": Load("gRPC", 64, 64),
}


class Server:
    def __init__(self, announcement: str, has_memory: bool, pid: int) -> None:
        self._process = psutil.Process(pid)
        self.addresses = dict(zip(_PATHS, re.findall(r"[\d.]+:\d+", announcement), strict=True))
        self.has_memory, random = has_memory, np.random.default_rng(0)
        self.inputs = [
            (each["name"], each["datatype"], random.random([1, *each["shape"][1:]]))
            for each in json.loads(self._get("/v2/models/policy"))["inputs"]
        ]
        self.inputs = [(n, kind, a.astype(triton_to_np_dtype(kind))) for n, kind, a in self.inputs]

    def require_no_refusal(self) -> None:
        """h2load does not read gRPC's status."""
        if statuses := set(re.findall(r'status="(\d+)"', self._get("/metrics"))) - {"200"}:
            sys.exit(f"the server has answered with {', '.join(statuses)}")

    def totals(self, clients: int) -> np.ndarray:
        """Its processor seconds, those that `getrusage` gives for `clients`, and its requests."""
        requests = float(re.findall(r"batch_rows_sum (\S+)", self._get("/metrics"))[0])
        times = self._process.cpu_times(), resource.getrusage(clients)
        return np.array([*(sum(each[:2]) for each in times), requests])

    def _get(self, path: str) -> str:
        with urllib.request.urlopen(f"http://{self.addresses['HTTP']}{path}") as response:
            return str(response.read().decode())


@contextlib.contextmanager
def serving(policy: Path, version: Version) -> Iterator[Server]:
    has_memory = load_torch_policies(policy)["default"].agent_pipeline.has_memory
    command = [sys.executable, "-m", "rljob_cli", "serve", str(policy), "--port=0"]
    with subprocess.Popen(
        command, cwd=policy, env=version.environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout is not None
            yield Server(process.stdout.readline(), has_memory, process.pid)
        finally:
            process.terminate()


def _prepared(server: Server, protocol: str, sequence: int) -> tuple[bytes, list[str]]:
    """A request's body, and h2load's flags for it. Over HTTP, only an image is binary."""
    described = [{"name": n, "datatype": kind, "shape": a.shape} for n, kind, a in server.inputs]
    arrays = [array for *_, array in server.inputs]
    if protocol == "gRPC":
        raw = [array.tobytes() for array in arrays]
        request = ModelInferRequest(model_name="policy", inputs=described, raw_input_contents=raw)
        if sequence:
            request.parameters["sequence_id"].int64_param = sequence
        message = request.SerializeToString()
        flags = ["-Hcontent-type: application/grpc", "-Hte: trailers"]
        return len(message).to_bytes(5) + message, flags
    raw = []
    for each, array in zip(described, arrays, strict=True):
        if array.size <= _JSON_NUMBERS:
            each["data"] = array.ravel().tolist()
        else:
            each["parameters"] = {"binary_data_size": array.nbytes}
            raw.append(array.tobytes())
    place = {"parameters": {"sequence_id": sequence}} if sequence else {}
    head = json.dumps({"inputs": described} | place).encode()
    flags = [f"-HInference-Header-Content-Length: {len(head)}"] if raw else []
    return b"".join([head, *raw]), ["--h1", *flags]


def with_h2load(server: Server, load: Load, seconds: float) -> np.ndarray:
    """Each request's seconds. A process has one body, so each sequence needs a process."""
    shares = {0: (load.connections, load.clients // load.connections)}
    if server.has_memory:
        with_triton(server, load, seconds=0)
        shares = dict.fromkeys(range(1, load.clients + 1), (1, 1))
    url = f"http://{server.addresses[load.protocol]}{_PATHS[load.protocol]}"
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        for sequence, (connections, streams) in shares.items():
            body, flags = _prepared(server, load.protocol, sequence)
            (file := Path(folder, str(sequence))).write_bytes(body)
            flags += [f"-c{connections}", f"-m{streams}", f"-d{file}", f"--log-file={file}.log"]
            # The other processes have started by the end of the warm-up.
            flags += [f"-D{round(1000 * seconds)}ms", f"--warm-up-time={200 + 5 * len(shares)}ms"]
            running.enter_context(
                subprocess.Popen(["h2load", *flags, url], stdout=subprocess.DEVNULL)
            )
        running.close()
        rows = np.concatenate([np.loadtxt(log, ndmin=2) for log in Path(folder).glob("*.log")])
    return np.asarray(rows[rows[:, 1] == 200, 2] / 1e6)


def with_triton(server: Server, load: Load, seconds: float) -> np.ndarray:
    """Each request's seconds. A client's first request starts its sequence, and is not counted."""
    module, found = _TRITON[load.protocol], []

    async def ask(client: Any, **place: Any) -> None:
        inputs = [module.InferInput(name, array.shape, kind) for name, kind, array in server.inputs]
        for each, (*_, array) in zip(inputs, server.inputs, strict=True):
            each.set_data_from_numpy(array)
        (await client.infer("policy", inputs, **place)).as_numpy("action")

    async def keep_asking(number: int, all_begun: asyncio.Barrier) -> None:
        place = {"sequence_id": number} if server.has_memory else {}
        async with module.InferenceServerClient(server.addresses[load.protocol]) as client:
            await ask(client, **place, sequence_start=server.has_memory)
            await all_begun.wait()
            end = time.perf_counter() + seconds
            while (start := time.perf_counter()) < end:
                await ask(client, **place)
                found.append(time.perf_counter() - start)

    async def run() -> None:
        all_begun = asyncio.Barrier(load.clients)
        await asyncio.gather(*(keep_asking(n + 1, all_begun) for n in range(load.clients)))

    uvloop.run(run())
    return np.array(found)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", choices=policies.POLICIES, default="cartpole")
    parser.add_argument("--only", nargs="+", choices=LOADS, default=list(LOADS))
    parser.add_argument("--triton", action="store_true")
    text = "a git revision of rljob, which takes turns with the working tree"
    parser.add_argument("--against", metavar="REV", help=text)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3, help="of each round")


def main(arguments: argparse.Namespace) -> None:
    if not (arguments.triton or shutil.which("h2load")):
        sys.exit("h2load is missing: install nghttp2-client, or pass --triton")
    measure, rows = with_triton if arguments.triton else with_h2load, []
    clients = resource.RUSAGE_SELF if arguments.triton else resource.RUSAGE_CHILDREN
    with contextlib.ExitStack() as stack:
        both = stack.enter_context(versions(arguments.against))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        policy = policies.saved(arguments.policy, both[-1], folder)
        servers = {each.name: stack.enter_context(serving(policy, each)) for each in both}
        # Triton's clients always share a connection, and h2load's processes never can.
        impossible = "grpc-64" if servers["rljob"].has_memory else None
        impossible = "grpc-64-apart" if arguments.triton else impossible
        for name in (each for each in arguments.only if each != impossible):
            load, figures = LOADS[name], {version: list[Any]() for version in servers}
            for _ in range(arguments.rounds):
                for version, server in servers.items():
                    before = server.totals(clients)
                    found = measure(server, load, arguments.seconds)
                    *seconds, requests = server.totals(clients) - before
                    server.require_no_refusal()
                    latencies = 1000 * np.percentile(found, [50, 99])
                    costs = 1e6 * np.array(seconds) / requests
                    figures[version].append([len(found) / arguments.seconds, *latencies, *costs])
            for version, each in figures.items():
                shown = map(format, np.median(each, axis=0), _FIGURES.values())
                rows.append([*map(str, load), version, *shown])
    report.print_table(("Protocol", "Clients", "Connections", "Version", *_FIGURES), rows)
