"""The actor's side of the protocol, apart from any transport."""

import json
import os
import socket
import time
from collections import deque
from functools import cache, partial

from rljob._runtime import provenance
from rljob._runtime.machine import threads
from rljob._runtime.stopwatch import Stopwatch
from rljob._runtime.user_code.imports import explain
from rljob.errors import InputError, TrainingError
from rljob.rollout.collector import Surroundings
from rljob.rollout.self_play.batch import info_keys
from rljob.rollout.starting.launcher import Host
from rljob.spec import RLJob, tasks
from rljob.spec.sections.groups import UNGROUPED
from rljob.usage.meter import Meter
from rljob_actor import indices
from rljob_actor.inference.base import Inference
from rljob_actor.inference.remote import RemoteInference, Stream
from rljob_actor.place import Place
from rljob_actor.sampler import Sampler
from rljob_actor.simulators import Simulators
from rljob_proto.messages import (
    Credit,
    Evaluate,
    Experience,
    Failure,
    FromLearner,
    Hello,
    Weights,
    Welcome,
    Working,
)

_WORKING_SECONDS = 1
_MOST_REMARKS = 20


class Actor:
    def __init__(self, job: RLJob, place: Place | None = None, group: str = UNGROUPED) -> None:
        place, whole, job = place or Place(), job.spec, tasks.job_of_group(job, group)
        self._group, self._task = group, tasks.keys_by_group(whole)[group]
        self._spec, self._place, self.heartbeat = job.spec, place, place.heartbeat
        count = job.spec.actors.indices_per_actor
        own = cache(partial(indices.given, place.seat * count, count, place.heartbeat))
        cores = threads.thread_count(unlimited=1)
        host = Host(own, place.shares_imports, cores, place.heartbeat)
        self.simulators = Simulators(job.spec, host)
        self._bfloat16 = False
        if job.spec.actors.inference == "local":
            # Only this kind needs torch.
            from rljob_actor.inference.local import LocalInference

            self._local = LocalInference
            self._bfloat16 = LocalInference.acts_in_bfloat16(job.spec)
        self.env_steps = self.unrolls = 0
        self.stopwatch = Stopwatch(("waiting", "simulating", "inferring", "sending", "evaluating"))
        self.meter: Meter | None = None
        """Only one with a process of its own has a cost of its own."""
        if requests := place.requests:
            # On one machine, actors that use a GPU share the learner's.
            self.meter = Meter(
                requests, self.stopwatch.busy_seconds if requests.gpus else lambda: None
            )
        self.sampler: Sampler | None = None
        self._unloaded: Weights | None = None
        self._version: int | None = None
        self._credit, self._last_credit = 0, Credit()
        self._said_working_at = time.monotonic()
        self.remarks: deque[str] = deque(maxlen=_MOST_REMARKS)
        """Warnings that its learner has yet to be told of."""
        self.delivered = 0
        """Unrolls since the last hello."""

    @property
    def has_credit(self) -> bool:
        return self._credit > 0

    def hello(self) -> Hello:
        hello = self.simulators.describe(_name(), self._bfloat16)
        if not self._place.in_learners_process:
            own = provenance.of_this_process(self._spec.simulator.command or ())
            hello = hello._replace(provenance=json.dumps(own))
        return hello._replace(group=self._group, task=self._task)

    def failure(self, error: Exception, will_retry: bool) -> Failure:
        """A new environment cannot mend a mistake in the manifest, and must not hide a NaN."""
        return Failure(
            message=explain(error).encode(errors="replace").decode(),
            invalid_job=isinstance(error, InputError),
            recoverable=will_retry and not isinstance(error, InputError | TrainingError),
            name=_name(),
            group=self._group,
        )

    def receive(self, message: FromLearner, stream: Stream) -> None:
        match message:
            case Credit():
                self._credit += 1
                self._last_credit = message
            case Weights() if message.opponent:
                assert self.sampler is not None
                self.sampler.add_opponent(message)
            case Weights():
                self._unloaded = message
                if self._version is None:
                    # Only the first holds frozen policies, so it cannot be skipped.
                    self._ready()
            case Evaluate():
                self.stopwatch.switch("evaluating")
                if message.ends_training:
                    self._credit = 0
                stream.send(self._ready().evaluate(message, self._place.interrupted))
                self.stopwatch.switch("waiting")
            case Welcome():
                spec, simulators = self._spec, self.simulators
                keys, switch = info_keys(spec, spec.simulator), self.stopwatch.switch
                around = Surroundings(simulators.isolation, self.heartbeat, switch, keys)
                around = around._replace(constraints=spec.constraints or ())
                if message.in_rounds and not self._place.in_learners_process:
                    around = around._replace(on_answers=partial(self._say_working, stream))
                inference = partial(self._inference, message, stream)
                self.sampler = Sampler(spec, message, simulators, inference, around)

    def collect(self) -> Experience:
        """Spends one unit of credit. The time until `rest` counts as that of sending."""
        self._credit -= 1
        self.stopwatch.switch("inferring")
        experience = self._ready().collect(self._last_credit, self._version or 0)
        self.env_steps += sum(unroll.steps for unroll in experience.unrolls.values())
        self.unrolls += 1
        self.delivered += 1
        return experience._replace(last_credit=not self._credit)

    def rest(self) -> None:
        self.stopwatch.switch("waiting")

    def disconnect(self) -> None:
        """Keeps the environments, which the next learner will have reset."""
        self.sampler = self._unloaded = self._version = None
        self._credit = self.delivered = 0
        self.rest()

    def _say_working(self, stream: Stream) -> None:
        if (now := time.monotonic()) - self._said_working_at >= _WORKING_SECONDS:
            self._said_working_at = now
            stream.send(Working())

    def _inference(self, welcome: Welcome, stream: Stream, seed: int) -> Inference:
        if self._spec.actors.inference == "local":
            how = self.simulators.are_paced, self.simulators.have_gpu
            return self._local(self._spec, welcome, self._place, seed, *how)
        return RemoteInference(welcome, stream)

    def _ready(self) -> Sampler:
        """Loads only the newest weights, and only when they are about to be used."""
        assert self.sampler is not None
        if weights := self._unloaded:
            self.sampler.inference.load(weights.arrays)
            self._version, self._unloaded = weights.version, None
        return self.sampler


def _name() -> str:
    return f"{socket.gethostname()}/{os.getpid()}"
