"""A learner's life around the loop: find the others, build the run, train, and shut down."""

import gc
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cache, partial

from rljob._runtime import process
from rljob._runtime.machine.faults import is_machine_fault
from rljob._runtime.stopwatch import Stopwatch
from rljob._runtime.user_code import trust
from rljob._runtime.user_code.imports import explain
from rljob._runtime.watchdog import Watchdog
from rljob.errors import InputError, StorageError
from rljob.spec import RLJob
from rljob.spec.outcome import Progress, Result
from rljob.storage import named_code
from rljob.usage.meter import Meter, Requests
from rljob_learner.actors.admission import Admission
from rljob_learner.actors.lobby import Lobby
from rljob_learner.checkpoints import restore
from rljob_learner.distributed.group import Group, LearnerLost, gravest
from rljob_learner.lifecycle import startup
from rljob_learner.lifecycle.liveness import Liveness
from rljob_learner.lifecycle.run import Run
from rljob_learner.lifecycle.shutdown import Shutdown
from rljob_learner.lifecycle.stopping import INTERRUPTED, Interrupt, Interrupted
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.telemetry.ledger import Ledger
from rljob_learner.telemetry.tracking.tracking import Tracking
from rljob_learner.training.env_spec import EnvSpec
from rljob_learner.training.status import Status

log = logging.getLogger(__name__)

_ACTORS_SECONDS = 3

FormGroup = Callable[[Callable[[], bool], Callable[[], bool]], Group | None]


class Learner:
    """`act` gives actors in the same thread their turn, and they always get the newest weights.

    Only a learner with a process of its own has a `watchdog`, which may end it, and `requests`.
    """

    def __init__(
        self,
        job: RLJob,
        folder: RunFolder,
        act: Callable[[], None] | None = None,
        watchdog: Watchdog | None = None,
        requests: Requests | None = None,
    ) -> None:
        self.job, self.folder, self._watchdog = job, folder, watchdog
        trust.accept(named_code.of_job(job.spec))
        self.stopwatch = Stopwatch(("waiting", "updating", "receiving", "sending", "saving"))
        self.actors = Lobby(Admission(job.spec), self.stopwatch, act)
        self.run: Run | None = None
        """Once it has begun."""
        self.ledger = Ledger(folder, Meter(requests, self._gpu_seconds))
        self._tracking: Tracking | None = None
        """That of the run, even if it failed to begin."""
        self._is_unproven = process.is_unproven()
        """Until its first update, an error is put down to the edit, and must not end the run."""

    @property
    def progress(self) -> Progress:
        progress, more = Progress(), {}
        if run := self.run:
            progress = run.reporter.progress
            more = {"device": run.device, "testing": run.budget.is_paused}
        always = {"storage_error": self.folder.writer.error, "cost": self.ledger.cost}
        return progress.model_copy(update=more | always)

    def train(
        self, signalled: Callable[[], bool], form_group: FormGroup | None = None, rank: int = 0
    ) -> Result:
        """Runs to the end, and writes the result. After losing another learner it starts again."""
        with (
            self.folder.keeping_log(rank),
            self.ledger.kept(rank, has_peers=form_group is not None),
        ):
            return self._train_to_the_end(Interrupt(signalled), form_group)

    def _train_to_the_end(self, interrupt: Interrupt, form_group: FormGroup | None) -> Result:
        while group := form_group(interrupt.requested, self._is_over) if form_group else Group():
            with ExitStack() as resources, closing(group):
                result = self._attempt(group, interrupt, resources)
            if self._tracking:
                self._tracking.finish(result, interrupt.deadline())
            if result.phase != "Suspended" or interrupt.requested():
                return result
            self.actors.close()
            self.run = self._tracking = None
            # The old replay must be gone before the new one takes its memory.
            gc.collect()
        return (None if interrupt.requested() else self.folder.final_result()) or INTERRUPTED

    def _attempt(self, group: Group, interrupt: Interrupt, resources: ExitStack) -> Result:
        shutdown = Shutdown(self.folder, group, interrupt, self.ledger)
        try:
            try:
                result = self._train(group, interrupt, resources)
            except Interrupted:
                result = INTERRUPTED
            except LearnerLost as loss:
                log.warning("lost another learner, and will wait for its return: %s", loss)
                return shutdown.after_losing_a_learner(self.run)
            return shutdown.after_stop(self.run, result)
        except Exception as error:
            # These end the process as a crash, which is retried, unlike a result.
            if isinstance(error, StorageError) or is_machine_fault(error) or self._is_unproven:
                raise
            failure = Result.of_error(explain(error), isinstance(error, InputError))
            return shutdown.after_error(self.run, failure)

    def _train(self, group: Group, interrupt: Interrupt, resources: ExitStack) -> Result:
        job, dataset = self.job, None
        if job.spec.actors.groups:
            self.actors.admission.trained = restore.spaces_of_live_job(job.spec, self.folder)
        env = self._await_env_spec(group, interrupt) if job.spec.environment else None
        if isinstance(env, Result):
            return env
        if job.spec.dataset:
            job, env, dataset = startup.load_dataset(job, env, self.folder.root, interrupt.check)
            resources.callback(dataset.close)
        assert env is not None
        start = startup.prepare(job, env, dataset, self.folder, group)
        run = Run(start, self.folder, group, self.actors, partial(self._heartbeat, interrupt))
        resources.callback(run.close)
        self._tracking = run.tracking
        source, self.run = run.begin(interrupt), run
        if self._watchdog is None:
            return run.train(source, interrupt, self._prove)
        with Liveness(self._watchdog, run.spec) as liveness:
            hooks = (lambda _: process.collect_garbage_if_due(), liveness.after)
            return run.train(source, interrupt, self._prove, *hooks)

    def _prove(self, status: Status) -> None:
        self._is_unproven &= status.update is None

    def _gpu_seconds(self) -> float | None:
        if not ((run := self.run) and run.device.startswith("cuda")):
            return None
        inferring = run.inference.totals.busy_seconds if run.inference else 0
        return self.stopwatch.busy_seconds() + inferring

    def _heartbeat(self, interrupt: Interrupt) -> bool:
        """For a long wait within one pass of the loop. Returns whether it should end."""
        if self._watchdog:
            self._watchdog.heartbeat()
        return interrupt.requested()

    def _await_env_spec(self, group: Group, interrupt: Interrupt) -> EnvSpec | Result:
        """The first that any learner's actors describe, unless the job stops before that.

        A dataset job's actors only evaluate, so one that has trained does not wait long for them.
        """
        remembered = cache(partial(restore.env_of_dataset_job, self.job.spec, self.folder))
        patient_until = time.monotonic() + _ACTORS_SECONDS
        while True:
            if self.actors.env_spec is None:
                self.actors.receive(wait=True)
            env = self.actors.env_spec or (
                remembered() if time.monotonic() > patient_until else None
            )
            result = self.actors.failures.result or interrupt.result()
            own = (result and result.to_json(), env and env.to_list())
            results, envs = zip(*group.all_gather(own), strict=True)
            if result := gravest(results):
                return result
            if described := next(filter(None, envs), None):
                return EnvSpec.from_list(described)

    def _is_over(self) -> bool:
        with suppress(StorageError):
            return self.folder.final_result() is not None
        return False
