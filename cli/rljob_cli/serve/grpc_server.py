"""gRPC's unary calls, which are HTTP/2 requests whose answers end with a status in a trailer.

h2corn speaks HTTP/2, on a thread that does not hold the GIL. grpcio's own server takes several
times as long to pass a call on as all else that a request needs.
"""

import asyncio
import contextlib
import os
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote

import h2corn
from grpc import StatusCode

from rljob_cli.serve import bodies, ports
from rljob_cli.serve.protocol import Refusal

Method = Callable[[bytes | Refusal, float], Awaitable[bytes]]
"""Takes a serialised message, or why it could not be read, and when the call began to arrive.

Gives a serialised message, or raises a Refusal.
"""

_CODES = {
    HTTPStatus.BAD_REQUEST: StatusCode.INVALID_ARGUMENT,
    HTTPStatus.NOT_FOUND: StatusCode.NOT_FOUND,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: StatusCode.RESOURCE_EXHAUSTED,
    HTTPStatus.TOO_MANY_REQUESTS: StatusCode.RESOURCE_EXHAUSTED,
    HTTPStatus.INTERNAL_SERVER_ERROR: StatusCode.INTERNAL,
    HTTPStatus.NOT_IMPLEMENTED: StatusCode.UNIMPLEMENTED,
}
# More than may wait for the network, so that a busy connection is refused like any other.
_MOST_STREAMS = 16_384
# Before a message, one byte says whether it is compressed, and four give its length.
_PREFIX = 5
_HEADERS = [(b"content-type", b"application/grpc")]
_START = {"type": "http.response.start", "status": 200, "headers": _HEADERS, "trailers": True}
_SUCCESS = {"type": "http.response.trailers", "headers": [(b"grpc-status", b"0")]}


async def start(port: ports.Port, methods: Mapping[str, Method], most_bytes: int) -> ports.Stop:
    """`methods` are named by their paths."""
    config = h2corn.Config(
        bind=tuple(f"fd://{each.detach()}" for each in port.sockets),
        grpc=True,
        http1=False,
        lifespan="off",
        access_log=False,
        date_header=False,
        runtime_threads=1,
        max_concurrent_streams=_MOST_STREAMS,
        timeout_keep_alive=ports.IDLE_SECONDS,
        timeout_graceful_shutdown=ports.GRACE_SECONDS,
    )
    server = h2corn.Server(_application(methods, most_bytes), config)
    with _without_banner():
        running = asyncio.create_task(server.serve())
        await server.wait_started()

    async def stop() -> None:
        server.shutdown()
        await running

    return stop


def _application(methods: Mapping[str, Method], most_bytes: int) -> Any:
    async def call(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return
        try:
            if (method := methods.get(scope["path"])) is None:
                raise Refusal(f"there is no method {scope['path']:.80}", HTTPStatus.NOT_IMPLEMENTED)
            since, chunks, size, more = time.perf_counter(), [], -_PREFIX, True
            while more and size <= most_bytes:
                if (event := await receive())["type"] != "http.request":
                    return
                chunks.append(chunk := event.get("body", b""))
                size, more = size + len(chunk), event.get("more_body")
            answer = await method(_message(b"".join(chunks), scope, most_bytes), since)
            start, body, trailers = _START, len(answer).to_bytes(_PREFIX) + answer, _SUCCESS
        except Refusal as refusal:
            start = _START | {"headers": _HEADERS + _status(refusal), "trailers": False}
            body, trailers = b"", None
        try:
            await send(start)
            await send({"type": "http.response.body", "body": body})
            if trailers:
                await send(trailers)
        except OSError:
            # The client has gone.
            return

    return call


def _message(body: bytes, scope: Any, most_bytes: int) -> bytes | Refusal:
    if len(data := body[_PREFIX:]) > most_bytes:
        return bodies.too_large(most_bytes)
    if body[1:_PREFIX] != len(data).to_bytes(_PREFIX - 1) or body[0] > 1:
        return Refusal("the body is not one gRPC message")
    if not body[0]:
        return data
    try:
        return bodies.decompress(
            data, dict(scope["headers"]).get(b"grpc-encoding", b""), most_bytes
        )
    except Refusal as refusal:
        return refusal


def _status(refusal: Refusal) -> list[tuple[bytes, bytes]]:
    code, _ = _CODES[refusal.status].value
    text = quote(str(refusal), safe="", errors="replace")
    return [(b"grpc-status", b"%d" % code), (b"grpc-message", text.encode())]


@contextlib.contextmanager
def _without_banner() -> Iterator[None]:
    """h2corn's native code announces itself, and would seem to be the server's HTTP port."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
