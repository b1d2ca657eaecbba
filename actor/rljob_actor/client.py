"""Keeping an actor connected to its learner."""

import contextlib
import logging
import queue
import random
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import grpc

from rljob._runtime import process
from rljob._runtime.faults import is_machine_fault
from rljob._runtime.watchdog import HEARTBEAT_SECONDS
from rljob_actor.actor import Actor, failure
from rljob_proto.channels import open_channel
from rljob_proto.v1 import stream_pb2 as pb
from rljob_proto.v1.stream_pb2_grpc import LearnerStub

log = logging.getLogger(__name__)

_RETRY_SECONDS = (0.25, 0.75)
_MOST_DOUBLINGS = 6
# A learner that was started at the same moment is about to listen.
_EAGER_SECONDS, _EAGER_FACTOR = 2, 0.1
# Not the module's own generator, which a simulator may have seeded.
_jitter = random.Random()


class _Stream:
    """Messages travel on gRPC's threads, so the actor steps while its last unroll is sent."""

    def __init__(self, channel: grpc.Channel, first: pb.ActorMessage) -> None:
        self._outbox: queue.SimpleQueue[pb.ActorMessage | None] = queue.SimpleQueue()
        self.inbox: queue.SimpleQueue[pb.LearnerMessage | None] = queue.SimpleQueue()
        """Ends with None."""
        self.error: Any = None
        self.send(first)
        self._call: Any = LearnerStub(channel).Connect(iter(self._outbox.get, None))
        threading.Thread(target=self._read, name="stream", daemon=True).start()

    def send(self, *messages: pb.ActorMessage) -> None:
        for message in messages:
            self._outbox.put(message)

    def receive(self, heartbeat: Callable[[], None]) -> pb.LearnerMessage | None:
        while True:
            heartbeat()
            with contextlib.suppress(queue.Empty):
                return self.inbox.get(timeout=HEARTBEAT_SECONDS)

    def close(self) -> None:
        self._outbox.put(None)
        self._call.cancel()

    def _read(self) -> None:
        try:
            for message in self._call:
                self.inbox.put(message)
        except grpc.RpcError as error:
            self.error = error
        finally:
            self.inbox.put(None)


def run(actor: Actor, address: str, keys: Path | None) -> NoReturn:
    """Serves whichever learner answers at `address`, or is named by one, for ever."""
    log.info("connecting to %s", address)
    try:
        _keep_connected(actor, address, keys)
    finally:
        _close_environments(actor)


def _keep_connected(actor: Actor, address: str, keys: Path | None) -> NoReturn:
    hello = told = redirect = None
    failures, eager_until = 0, time.monotonic() + _EAGER_SECONDS
    while True:
        actor.heartbeat()
        try:
            first = hello = hello or actor.hello()
        except Exception as error:
            if is_machine_fault(error):
                raise
            first = _reported(error)
        # A new channel each time: an old one waits up to two minutes after look-ups that failed.
        with open_channel(redirect or address, keys) as channel:
            stream = _Stream(channel, first)
            try:
                redirect, failed = _serve(actor, stream)
                failed |= hello is None and stream.error is None
                failures = failed + (0 if actor.delivered else failures)
            finally:
                stream.close()
                actor.disconnect()
        if failed:
            _close_environments(actor)
        if stream.error and not redirect and stream.error.details() != told:
            told, code = stream.error.details(), stream.error.code()
            routine = code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
            level = logging.INFO if routine else logging.WARNING
            log.log(level, "no stream to the learner: %s", told)
        if not redirect:
            usual = _EAGER_FACTOR if time.monotonic() < eager_until else 1
            factor = 2 ** min(failures - 1, _MOST_DOUBLINGS) if failed else usual
            _rest(actor, _jitter.uniform(*_RETRY_SECONDS) * factor)


def _serve(actor: Actor, stream: _Stream) -> tuple[str | None, bool]:
    """Returns where the learner sends the actor next, and whether the simulator failed."""
    try:
        while True:
            process.collect_garbage_if_due()
            if actor.has_credit and stream.inbox.empty():
                stream.send(*actor.collect())
            elif (message := stream.receive(actor.heartbeat)) is None:
                return None, False
            elif message.HasField("redirect"):
                return message.redirect.address, False
            else:
                stream.send(*actor.receive(message))
    except Exception as error:
        # Only a new process gives the memory back, or gets a GPU that works.
        if is_machine_fault(error):
            raise
        stream.send(_reported(error))
        while stream.receive(actor.heartbeat) is not None:
            pass
        return None, True


def _close_environments(actor: Actor) -> None:
    try:
        actor.close_environments()
    except Exception as error:
        log.warning("the environments did not close: %r", error)


def _rest(actor: Actor, seconds: float) -> None:
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        actor.heartbeat()
        time.sleep(min(left, HEARTBEAT_SECONDS))


def _reported(error: Exception) -> pb.ActorMessage:
    message = failure(error, will_retry=True)
    log.info("telling the learner of a failure: %s", message.failure.message)
    return message
