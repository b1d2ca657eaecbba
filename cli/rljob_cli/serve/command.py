"""Starting the server, and stopping it without dropping a request."""

import asyncio
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import torch

from rljob._kube.names import SERVER_VARIABLE
from rljob._runtime import process, serving
from rljob._runtime.machine import threads
from rljob._runtime.user_code.imports import import_module
from rljob.errors import InputError
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob_cli.serve.inference.batcher import Batcher
from rljob_cli.serve.inference.decisions import DecisionLog
from rljob_cli.serve.inference.reloader import Reloader
from rljob_cli.serve.inference.sequences import Sequences
from rljob_cli.serve.limits import ports
from rljob_cli.serve.limits.budget import Budget
from rljob_cli.serve.limits.drain import Drain
from rljob_cli.serve.metrics import Metrics
from rljob_cli.serve.tokens import Tokens

_TIDY_SECONDS, _LAST_SECONDS = 1, 2
_STUCK_SECONDS = 60
# Below this many parameters, threads spend longer meeting than computing.
_SMALL_NETWORK = 1_000_000
# Unless the user sets a limit, episodes may take this much, which holds that many of Atari's.
_EPISODES, _EPISODES_BYTES = 10_000, 300 * 2**20


class Options(NamedTuple):
    host: str
    port: int
    grpc_port: int | None
    policy: str | None
    last_success: bool
    reload_seconds: float
    max_sequences: int | None
    sequence_seconds: float
    max_request_mib: int
    wrapped: bool
    model_name: str
    tokens: Tokens
    drain_seconds: float
    metrics_port: int | None
    at: str | None
    log: str | None


def serve(run: str, options: Options) -> None:
    *_, uvloop = (
        import_module(name, "a server needs rljob's extra 'serve'")
        for name in ("h2corn", "httptools", "orjson", "uvloop")
    )
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    metrics = Metrics(os.environ.get(SERVER_VARIABLE))
    root = Folder(run)
    folder = (
        runs.last_success(root) if options.last_success else runs.policy_folder(root, options.at)
    )
    reloader = Reloader(folder, options.policy, metrics, options.wrapped)
    size = sum(each.numel() for each in reloader.first.torch_policy.network.parameters())
    torch.set_num_threads(1 if size < _SMALL_NETWORK else threads.thread_count(unlimited=4))
    uvloop.run(_serve(reloader, metrics, options))


async def _serve(reloader: Reloader, metrics: Metrics, options: Options) -> None:
    from rljob_cli.serve.grpc import api as grpc_api, server as grpc_server
    from rljob_cli.serve.http import api as http_api, server as http_server

    fitting = min(_EPISODES, max(1, _EPISODES_BYTES // reloader.first.lane_bytes))
    sequences = Sequences(options.max_sequences or fitting, options.sequence_seconds)
    metrics.episodes.set_function(lambda: sequences.episodes)
    budget = Budget(most_bytes := options.max_request_mib << 20)
    decisions = DecisionLog(Folder(options.log), metrics) if options.log else None
    batcher = Batcher(reloader.first, sequences, metrics, budget, decisions)
    following = options.port + bool(options.port)
    http = ports.listen(options.host, options.port)
    grpc = ports.listen(options.host, following if options.grpc_port is None else options.grpc_port)
    name, tokens, drain = options.model_name, options.tokens, Drain()
    drain.clients.append(lambda: sequences.episodes)
    methods = grpc_api.methods(name, batcher, metrics, most_bytes)
    guards = dict.fromkeys(methods.keys() - grpc_api.OPEN_METHODS, tokens.check)
    handler = http_api.handler(name, batcher, tokens, metrics, most_bytes)
    servers = (
        await grpc_server.start(grpc, methods, budget, guards, drain),
        await http_server.start(http, handler, budget, drain),
    )
    last_turn = time.monotonic()

    def tidy() -> None:
        """Only a server whose event loop and network both move gets here."""
        nonlocal last_turn
        sequences.expire()
        tokens.refresh()
        last_turn = time.monotonic()

    if options.metrics_port is not None:
        _watch(options.metrics_port, metrics, lambda: time.monotonic() - last_turn < _STUCK_SECONDS)

    stopped, asked = threading.Event(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, asked.set)
    arguments = (batcher, options.reload_seconds, stopped)
    reloading = threading.Thread(target=reloader.follow, args=arguments, name="reload", daemon=True)
    if options.reload_seconds:
        reloading.start()
    process.settle()
    # Larger blocks, with episodes kept between them, would leave the heap full of holes.
    process.keep_freed_memory(largest_mib=4, most_mib=32)
    print(f"HTTP at {http.address}, gRPC at {grpc.address}", flush=True)
    tidying = asyncio.create_task(_repeat(lambda: batcher.between_passes(tidy)))
    await asked.wait()
    stopped.set()
    await drain.wait(options.drain_seconds)
    await asyncio.gather(*(stop() for stop in servers))
    tidying.cancel()
    # The process would abort if either thread were still inside torch when Python exits.
    if reloading.is_alive():
        reloading.join(_LAST_SECONDS)
    batcher.between_passes((is_idle := threading.Event()).set)
    is_idle.wait(_LAST_SECONDS)
    if decisions:
        decisions.close()


async def _repeat(action: Callable[[], None]) -> None:
    while True:
        action()
        await asyncio.sleep(_TIDY_SECONDS)


def _watch(port: int, metrics: Metrics, healthy: Callable[[], bool]) -> None:
    try:
        serving.serve(port, metrics, healthy)
    except OSError as error:
        raise InputError(f"cannot listen at --metrics-port {port}: {error.strerror}") from None
