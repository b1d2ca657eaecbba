"""Keeping an actor connected to its learner."""

import contextlib
import logging
import random
import time
from pathlib import Path
from typing import NoReturn

import grpc

from rljob._runtime import journal, process
from rljob._runtime.machine.faults import is_machine_fault
from rljob._runtime.watchdog import HEARTBEAT_SECONDS
from rljob.errors import InputError
from rljob_actor import usage
from rljob_actor.actor import Actor
from rljob_actor.errors import Ended
from rljob_actor.health import Health
from rljob_actor.stream import GrpcStream
from rljob_proto import MISMATCH
from rljob_proto.channels import open_channel
from rljob_proto.messages import Evaluate, Failure, FromActor, Hello, Remark, Welcome

log = logging.getLogger(__name__)

_RETRY_SECONDS = (0.25, 0.75)
_MOST_DOUBLINGS = 6
# A learner that was started at the same moment is about to listen.
_EAGER_SECONDS, _EAGER_FACTOR = 2, 0.1
# Not the module's own generator, which a simulator may have seeded.
_jitter = random.Random()


def run(actor: Actor, address: str, keys: Path | None, health: Health) -> NoReturn:
    """Serves whichever learner answers at `address`, or is named by one, for ever."""
    log.info("connecting to %s", address)
    try:
        with journal.heard(actor.remarks.append, logging.WARNING, "%(message)s"):
            _keep_connected(actor, address, keys, health)
    finally:
        _close_environments(actor)


def _keep_connected(actor: Actor, address: str, keys: Path | None, health: Health) -> NoReturn:
    hello: Hello | None = None
    told = redirect = mismatch = None
    failures, eager_until = 0, time.monotonic() + _EAGER_SECONDS
    while True:
        actor.heartbeat()
        try:
            hello = hello or actor.hello()
            first: FromActor = mismatch or hello
            health.has_simulator = True
        except Exception as error:
            if is_machine_fault(error) or health.is_unproven:
                raise
            first = _reported(actor, error)
        # A new channel each time: an old one waits up to two minutes after look-ups that failed.
        with open_channel(redirect or address, keys) as channel:
            stream = GrpcStream(channel, first, actor.heartbeat)
            try:
                redirect, failed = _serve(actor, stream, health)
                failed |= hello is None and stream.error is None
                failures = failed + (0 if actor.delivered else failures)
            finally:
                stream.close()
                actor.disconnect()
        refused = stream.error and stream.error.code() == grpc.StatusCode.INVALID_ARGUMENT
        if refused and health.is_unproven:
            raise SystemExit(f"the learner refused this actor: {stream.error.details()}")
        mismatch = _mismatch(actor, stream)
        if failed and actor.simulators.are_sole:
            raise SystemExit("the simulation has failed, and only a new process can make another")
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


def _serve(actor: Actor, stream: GrpcStream, health: Health) -> tuple[str | None, bool]:
    """Returns where the learner sends the actor next, and whether the simulator failed."""
    reporting = contextlib.ExitStack()
    try:
        while True:
            process.collect_garbage_if_due()
            while actor.remarks and actor.sampler:
                stream.send(Remark(actor.remarks.popleft()))
            if message := stream.receive(wait=not actor.has_credit):
                actor.receive(message, stream)
                if isinstance(message, Welcome) and actor.sampler:
                    stream.codec.expect(actor.sampler.unroll_specs)
                    if actor.meter:
                        reporting.enter_context(usage.reported(actor.meter, stream.send))
                # To stand in for another group shows nothing of its own environment.
                if isinstance(message, Evaluate) and not message.environment:
                    health.is_unproven = False
            else:
                stream.send(actor.collect())
                actor.rest()
                health.is_unproven = False
    except Ended as end:
        return end.args[0], False
    except Exception as error:
        # Only a new process gives the memory back, or gets a GPU that works.
        if is_machine_fault(error) or health.is_unproven:
            raise
        stream.send(_reported(actor, error))
        stream.await_end()
        return None, True
    finally:
        reporting.close()


def _mismatch(actor: Actor, stream: GrpcStream) -> Failure | None:
    """Every version of the learner takes this report, and ends a job that has no other actors."""
    details = stream.error and stream.error.details()
    if not (details and details.startswith(MISMATCH.partition("{")[0])):
        return None
    return actor.failure(InputError(details), will_retry=True)._replace(recoverable=True)


def _close_environments(actor: Actor) -> None:
    try:
        actor.simulators.close()
    except Exception as error:
        log.warning("the environments did not close: %r", error)


def _rest(actor: Actor, seconds: float) -> None:
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        actor.heartbeat()
        time.sleep(min(left, HEARTBEAT_SECONDS))


def _reported(actor: Actor, error: Exception) -> Failure:
    message = actor.failure(error, will_retry=True)
    log.info("telling the learner of a failure: %s", message.message)
    return message
