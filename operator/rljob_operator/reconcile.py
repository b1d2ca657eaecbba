"""The pure function from a job, its children and the time to what should be done about them.

Children are made from the status as it is stored. A decision, such as the image or the need for a
new learner, is first written there and acted on in the next pass, so an operator that dies between
the two repeats nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from rljob.errors import InputError
from rljob.spec import RLJob, parse_job
from rljob.spec.job import Actors
from rljob.spec.parsing.doubts import doubts
from rljob.spec.status import Autoscaler, LearnerStatus, Phase, RunFolder, Status
from rljob_operator import names, report
from rljob_operator.kube.objects import (
    Object,
    changed,
    created,
    has_ended,
    is_deleted,
    is_running,
    is_suspended,
    timestamp,
)
from rljob_operator.observed import Cause, Observed, Refusal, Settings
from rljob_operator.policies import (
    actor_failure,
    autoscaling,
    claim_loss,
    cleanup,
    deadlines,
    diagnostics,
    learner_failure,
    stalls,
)
from rljob_operator.resources import children
from rljob_operator.resources.pods import Run

# For a cause that may pass with no change to any object.
RECHECK_SECONDS = 5.0
# A queue admits a replacement this soon if it has room, and the actors need not stop for that.
ADMISSION = timedelta(seconds=10)
REFRESH = timedelta(minutes=1)


@dataclass(frozen=True)
class Plan:
    status: Status | None = None
    """None when the stored status is right."""
    events: Sequence[report.Event] = ()
    apply: Sequence[Object] = ()
    delete: Sequence[Object] = ()
    scale: int | None = None
    """A new size for the Deployment, which leaves its template as it is."""
    dry_run: Object | None = None
    """The plan holds only if the API server would accept this."""
    wake_after: float | None = None


def reconcile(observed: Observed, settings: Settings, now: datetime) -> Plan:
    if is_deleted(observed.job):
        return Plan()
    stored = Status.model_validate(observed.job.get("status", {}))
    plan = _Pass(observed, stored, settings, now).plan()
    status = plan.status or stored
    if status != stored or _until_refresh(stored, now) == 0:
        status = changed(status, update_time=timestamp(now))
    waits = (
        plan.wake_after,
        _until_refresh(status, now),
        stalls.until_stalled(status, now),
        deadlines.until_deadline(observed.job, status, now),
        deadlines.until_expiry(observed.job, status, now),
    )
    return replace(
        plan,
        status=None if status == stored else status,
        events=[*plan.events, *report.events(stored, status)],
        delete=[obj for obj in plan.delete if not is_deleted(obj)],
        wake_after=min((wait for wait in waits if wait is not None and wait > 0), default=None),
    )


def _until_refresh(status: Status, now: datetime) -> float | None:
    """A running job's status is written even if nothing changed, so that an old one shows."""
    if status.phase != "Running":
        return None
    written = datetime.fromisoformat(status.update_time) if status.update_time else now - REFRESH
    return max(0, (written + REFRESH - now).total_seconds())


@dataclass(frozen=True)
class _Pass:
    observed: Observed
    stored: Status
    settings: Settings
    now: datetime

    @property
    def generation(self) -> int:
        return int(self.observed.job["metadata"]["generation"])

    def plan(self) -> Plan:
        observed, status = self.observed, self.stored
        if status.phase in report.FINAL:
            return self._clean_up()
        try:
            job = _parse(observed.job)
        except InputError as error:
            return self._finish(status, "Failed", Cause("InvalidJob", str(error)))
        if status.image is None or status.run_folder is None or status.learner is None:
            return self._admit(job)

        learner = status.learner
        trained = claim_loss.has_trained(status)
        has_run = trained or learner.restarts > 0
        run = Run(job, observed.uid, status.image, status.run_folder, has_run, trained)
        status = changed(status, autoscaler=self._autoscale(job.spec.actors))
        learner_job = observed.learner_job(learner.restarts)
        outcome = learner_job and learner_failure.judge(learner_job, observed.pods_of(learner_job))
        if isinstance(outcome, learner_failure.Finished):
            if outcome.result:
                status = changed(status, progress=report.final_progress(outcome.result))
            return self._finish(status, outcome.phase, outcome.cause)
        if job.spec.suspend:
            return self._suspend(status)
        left = deadlines.until_deadline(observed.job, status, self.now)
        if left is not None and left <= 0:
            late = f"The job was active for its {job.spec.active_deadline_seconds} seconds"
            return self._finish(status, "Failed", Cause("DeadlineExceeded", late))
        if isinstance(outcome, learner_failure.Lost):
            return self._after_loss(run, status, learner, outcome)
        return self._keep_going(run, status, learner)

    def _admit(self, job: RLJob) -> Plan:
        name, storage = job.metadata.name, job.spec.storage
        path = f"{name}-{created(self.observed.job):%Y%m%d-%H%M%S}-{self.observed.uid[:5]}"
        folder = {"claimName": storage.claim_name or names.claim(name), "path": path}
        if storage.uri:
            folder = {"uri": f"{storage.uri.removesuffix('/')}/{path}"}
        status = changed(
            self.stored,
            image=job.spec.image or self.settings.trainer_image,
            run_folder=RunFolder.model_validate(folder),
            learner=LearnerStatus(restarts=0, crashes=0),
            autoscaler=self._autoscale(job.spec.actors),
        )
        if job.spec.suspend:
            return self._suspend(status)
        status = changed(status, actors=report.actors(self.observed, _wanted(job, status)))
        events = [report.Event("DoubtfulSpec", doubt, warning=True) for doubt in doubts(job)]
        return Plan(self._in_phase(status, "Pending", report.STARTING), events)

    def _autoscale(self, spec: Actors) -> Autoscaler | None:
        state, observed = self.stored.autoscaler, self.observed
        if spec.autoscale is None:
            return None
        if state is None or state.initial_replicas != spec.replicas:
            return autoscaling.begin(spec.replicas, spec.autoscale, self.now)
        if self.stored.observed_generation != self.generation:
            state = autoscaling.forget(state)
        shortage = diagnostics.shortage(observed)
        return autoscaling.decide(state, spec.autoscale, observed.readings, shortage, self.now)

    def _suspend(self, status: Status) -> Plan:
        """The learner writes a checkpoint when it is told to stop."""
        observed = self.observed
        status = report.at_rest(status, learner_failure.last_result(observed.pods("learner")))
        status = changed(status, actors=report.actors(observed, desired=0))
        delete = observed.children("Job") + observed.children("Deployment")
        pods = observed.pods("learner") + observed.pods("actor")
        if delete or any(cleanup.may_be_running(pod, self.now) for pod in pods):
            status = self._in_phase(status, "Pending", report.SUSPENDING)
            return Plan(status, delete=delete, wake_after=RECHECK_SECONDS)
        return Plan(self._in_phase(status, "Suspended", report.SUSPENDED))

    def _after_loss(
        self, run: Run, status: Status, learner: LearnerStatus, lost: learner_failure.Lost
    ) -> Plan:
        crashes = learner.crashes + lost.crashes
        learner = changed(learner, crashes=crashes, last_failure=lost.cause.message)
        if lost.crashes and crashes > run.job.spec.backoff_limit:
            cause = replace(lost.cause, message=f"Crash {crashes}, the last. {lost.cause.message}")
            return self._finish(changed(status, learner=learner), "Failed", cause)
        return self._replace_learner(status, learner, lost.cause)

    def _replace_learner(self, status: Status, learner: LearnerStatus, cause: Cause) -> Plan:
        """With a new Job: the old one keeps its template, and waits longer before each new pod."""
        status = changed(status, learner=changed(learner, restarts=learner.restarts + 1))
        return Plan(self._in_phase(report.at_rest(status), "Pending", cause))

    def _keep_going(self, run: Run, status: Status, learner: LearnerStatus) -> Plan:
        observed = self.observed
        learner_job = observed.learner_job(learner.restarts)
        replaced = [job for job in observed.children("Job") if job is not learner_job]
        if learner_job is None and (blocker := cleanup.find(observed, self.now)):
            status = report.at_rest(status, learner_failure.last_result(observed.pods("learner")))
            status = self._in_phase(status, "Pending", blocker)
            return Plan(status, delete=replaced, wake_after=RECHECK_SECONDS)

        desired = 0 if self._holds_actors(learner_job) else _wanted(run.job, status)
        status = changed(status, actors=report.actors(observed, desired))
        apply, refusal = [], observed.refusal
        try:
            # One at a time, so that a bad edit of the actors does not keep a learner from starting.
            for child in children.due(run, observed, learner, desired, self.settings):
                apply.append(child)
            if learner_job and not refusal and children.is_stale(learner_job, run, "learner"):
                plan = self._replace_learner(status, learner, report.EDITED)
                successor = changed(learner, restarts=learner.restarts + 1)
                return replace(plan, dry_run=children.learner_job(run, successor, self.settings))
        except InputError as error:
            refusal = Refusal(Cause("InvalidJob", str(error)), invalid=True)
        # A bad edit is reported, and does not cost a job its training.
        if refusal and refusal.invalid and not (status.start_time or observed.deployment):
            return self._finish(status, "Failed", refusal.cause)

        status = self._timed(self._with_progress(status, learner_job), learner_job)
        if cause := actor_failure.judge(status.actor_crashes, observed.pods("actor")):
            return self._finish(status, "Failed", cause)
        phase, cause = self._state(run, status, learner_job, refusal)
        deployment = observed.deployment
        resized = deployment and deployment["spec"]["replicas"] != desired
        return Plan(
            self._in_phase(status, phase, cause),
            apply=apply,
            delete=replaced,
            scale=desired if resized else None,
            wake_after=RECHECK_SECONDS
            if cause.may_pass or (cause is report.QUEUED and desired)
            else None,
        )

    def _holds_actors(self, learner_job: Object | None) -> bool:
        """While a queue such as Kueue keeps the learner's Job suspended."""
        if learner_job is None or not is_suspended(learner_job):
            return False
        deployment = self.observed.deployment
        acting = deployment and deployment["spec"]["replicas"]
        return not acting or self.now - created(learner_job) >= ADMISSION

    def _with_progress(self, status: Status, learner_job: Object | None) -> Status:
        observed = self.observed
        if not (observed.readings and any(map(is_running, observed.pods_of(learner_job)))):
            return report.at_rest(status) if learner_job and is_suspended(learner_job) else status
        progress = observed.readings[-1].progress
        before = status.progress.env_steps if status.progress else 0
        # A new learner has no progress until its first actor has joined.
        if progress.env_steps or not before:
            status = changed(status, progress=report.live_progress(progress))
        stepped = progress.env_steps not in (0, before)
        crashes = actor_failure.count_crashes(status.actor_crashes, observed.pods("actor"), stepped)
        status = changed(status, actor_crashes=crashes)
        return report.with_storage(status, progress.storage_error, self.generation, self.now)

    def _timed(self, status: Status, learner_job: Object | None) -> Status:
        observed = self.observed
        pods = (observed.pods_of(learner_job), observed.pods("actor"))
        if not all(any(map(is_running, each)) for each in pods):
            return changed(status, last_progress_time=None)
        before, after = (
            (each.env_steps, each.updates) if each else (0, 0)
            for each in (self.stored.progress, status.progress)
        )
        # An operator that was away cannot know what happened meanwhile.
        written = self.stored.update_time and datetime.fromisoformat(self.stored.update_time)
        was_away = not observed.readings and written and self.now - written > 1.5 * REFRESH
        if status.last_progress_time and before == after and not was_away:
            return status
        return changed(status, last_progress_time=timestamp(self.now))

    def _state(
        self, run: Run, status: Status, learner_job: Object | None, refusal: Refusal | None
    ) -> tuple[Phase, Cause]:
        observed, replicas = self.observed, run.job.spec.learner.replicas
        if learner_job and is_suspended(learner_job) and not refusal:
            return "Pending", report.QUEUED
        learning = sum(map(is_running, observed.pods_of(learner_job))) >= replicas
        acting = any(map(is_running, observed.pods("actor")))
        running = learning and (acting or status.phase == "Running")
        problem = (
            claim_loss.judge(run.job, status, observed)
            or (refusal and refusal.cause)
            or (learner_job and diagnostics.of_learners(observed, learner_job, replicas, self.now))
            or diagnostics.of_actors(observed, self.now)
            or stalls.judge(status, self.now)
        )
        ordinary = report.TRAINING if running else report.STARTING
        cause = problem or (ordinary if _wanted(run.job, status) else report.NO_ACTORS)
        return "Running" if running else "Pending", cause

    def _finish(self, status: Status, phase: Phase, cause: Cause) -> Plan:
        status = changed(status, actors=report.actors(self.observed, desired=0))
        return Plan(self._in_phase(status, phase, cause))

    def _clean_up(self) -> Plan:
        """Frees everything that runs. The last learner's pod is kept for its log."""
        observed = self.observed
        left = deadlines.until_expiry(observed.job, self.stored, self.now)
        if left is not None and left <= 0:
            return Plan(delete=[observed.job])
        delete = observed.children("Deployment") + observed.children("Service")
        waits = False
        for job in observed.children("Job"):
            pods = observed.pods_of(job)
            if learner_failure.are_leaving(pods, self.now):
                waits = True
            elif not pods or not all(map(has_ended, pods)):
                delete.append(job)
        status = changed(
            self.stored,
            actors=report.actors(observed, desired=0),
            observed_generation=self.generation,
        )
        return Plan(status, delete=delete, wake_after=RECHECK_SECONDS if waits else None)

    def _in_phase(self, status: Status, phase: Phase, cause: Cause) -> Status:
        active = phase in ("Pending", "Running") and cause not in (report.QUEUED, report.SUSPENDING)
        status = deadlines.timed(status, active, self.now)
        return report.with_phase(status, phase, cause, self.generation, self.now)


def _wanted(job: RLJob, status: Status) -> int:
    return status.autoscaler.replicas if status.autoscaler else job.spec.actors.replicas


def _parse(job: Object) -> RLJob:
    """Without annotations, which hold kubectl's own copy of the manifest."""
    kept = {k: v for k, v in job["metadata"].items() if k in ("name", "namespace", "labels")}
    return parse_job(job | {"metadata": kept})
