"""The latency and throughput of `rljob serve` with a CartPole policy, for 1 and for 64 clients.

Each client sends one observation, and the next when it has the answer. They share one process,
and over HTTP they write prepared bytes, so that they leave the server as much of the machine as
they can.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
import numpy as np
import uvloop

import rljob
from rljob_proto.v1 import inference_pb2 as pb, inference_pb2_grpc

_SEEN: dict[str, Any] = {"name": "observation", "datatype": "FP32", "shape": [1, 4]}
_VALUES = [0.01, -0.02, 0.03, 0.04]

Ask = Callable[[], Awaitable[None]]


async def http_client(address: str) -> Ask:
    body = json.dumps({"inputs": [_SEEN | {"data": _VALUES}]})
    head = f"POST /v2/models/policy/infer HTTP/1.1\r\nHost: {address}\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
    host, port = address.split(":")
    reader, writer = await asyncio.open_connection(host, int(port))

    async def ask() -> None:
        writer.write(request)
        assert (await reader.readuntil(b"]}]}")).startswith(b"HTTP/1.1 200")

    return ask


async def grpc_client(address: str) -> Ask:
    stub = inference_pb2_grpc.GRPCInferenceServiceStub(grpc.aio.insecure_channel(address))
    raw = [np.array(_VALUES, np.float32).tobytes()]
    request = pb.Inference(
        model_name="policy", inputs=[pb.NamedTensor(**_SEEN)], raw_input_contents=raw
    )

    async def ask() -> None:
        assert (await stub.ModelInfer(request)).raw_output_contents

    return ask


async def latencies(clients: list[Ask], seconds: float) -> np.ndarray:
    found, end = [], time.perf_counter() + seconds

    async def keep_asking(ask: Ask) -> None:
        while (start := time.perf_counter()) < end:
            await ask()
            found.append(time.perf_counter() - start)

    await asyncio.gather(*map(keep_asking, clients))
    return np.array(found)


async def measure(addresses: list[str], seconds: float) -> None:
    for connect, address in zip((http_client, grpc_client), addresses, strict=True):
        rates = []
        for count in (1, 64):
            clients = [await connect(address) for _ in range(count)]
            await latencies(clients, 1)
            found = await latencies(clients, seconds)
            median, p99 = 1000 * np.percentile(found, [50, 99])
            rates.append(len(found) / seconds)
            print(
                f"{connect.__name__[:4]}, {count} at once: {rates[-1]:,.0f} requests/s, "
                f"median {median:.2f} ms, p99 {p99:.2f} ms, {rates[-1] / rates[0]:.1f} times one's"
            )


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=10)


def main(arguments: argparse.Namespace) -> None:
    seconds = arguments.seconds
    with tempfile.TemporaryDirectory() as folder:
        rljob.train(env="CartPole-v1", steps=2000, out=folder, single_process=True, quiet=True)
        command = [sys.executable, "-m", "rljob_cli", "serve", folder, "--port=0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                uvloop.run(measure(re.findall(r"[\d.]+:\d+", server.stdout.readline()), seconds))
            finally:
                server.terminate()
