"""The pure function from an RLJob, as it was observed, to what should be done about it.

Children are made from the status as it is stored. A decision, such as the image or the need for a
new learner, is first written there and acted on in the next pass, so an operator that dies between
the two repeats nothing.
"""

from dataclasses import replace

from rljob._kube import names
from rljob._kube.objects import created, is_deleted, timestamp
from rljob.errors import InputError
from rljob.spec import RLJob
from rljob.spec.parsing.doubts import doubts
from rljob.spec.references import resolved
from rljob.spec.status import DefaultRequests, RunFolder, Status
from rljob_operator import report
from rljob_operator.observed import Cause, Observed, group_of
from rljob_operator.plan import RECHECK_SECONDS, Plan, finish
from rljob_operator.policies import (
    actor_failure,
    assessment,
    autoscaling,
    cleanup,
    costs,
    deadlines,
    gang,
    going_on,
    indices,
    job_code,
    kueue,
    learner_failure,
    limits,
    node_loss,
    rollout,
    stalls,
    waiting,
)
from rljob_operator.resources import children, claims, gangs, inputs, requests
from rljob_operator.resources.run import FIRST_LEARNER, Run
from rljob_operator.settings import Settings


def reconcile(observed: Observed, settings: Settings) -> Plan:
    if is_deleted(observed.job):
        return Plan()
    stored, now = Status.model_validate(observed.job.get("status", {})), observed.now
    plan = _decide(observed, stored, settings)
    status = going_on.note(observed, stored, plan.status or stored)
    if status != stored or stalls.until_refresh(stored, now) == 0:
        status = costs.with_cost(status, observed).changed(update_time=timestamp(now))
    waits = (
        plan.wake_after,
        stalls.until_refresh(status, now),
        stalls.until_stalled(status, now),
        stalls.until_standstill(status, now),
        deadlines.until_deadline(observed, status),
        deadlines.until_expiry(observed, status),
    )
    return replace(
        plan,
        status=None if status == stored else status,
        events=[*plan.events, *report.events(stored, status)],
        delete=[obj for obj in plan.delete if not is_deleted(obj)],
        claim_patch=observed.claim and claims.protection(observed.claim),
        wake_after=min((wait for wait in waits if wait is not None and wait > 0), default=None),
    )


def _decide(observed: Observed, status: Status, settings: Settings) -> Plan:
    if status.phase in report.FINAL:
        return (
            going_on.after_the_end(observed, status, settings)
            or deadlines.expire(observed, status)
            or cleanup.after_the_end(observed, status)
        )
    credentials: dict[str, str] = {}
    try:
        job = observed.parsed(credentials)
        if status.image is None or status.run_folder is None or status.learner is None:
            return _admit(job, observed, status, settings)
    except InputError as error:
        return _refuse(observed, status, Cause("InvalidJob", str(error)))

    job = job.changed(spec=resolved(job.spec, inputs.folders(status.inputs or ())))
    actors, cap = limits.capped(job.spec.actors, settings)
    run = Run(
        job.changed(spec=job.spec.changed(actors=actors)),
        observed.uid,
        settings,
        status.image,
        status.run_folder,
        status.gang_scheduler,
        status.learner,
        status.has_trained,
        status.key_rotations,
        status.stops or 0,
        credentials,
        gangs.placement(observed, status.gang_scheduler),
        inputs=waiting.to_mount(observed.job, status),
        attempt=status.attempt,
        code=status.code,
        default_requests={
            role: requests.allowed(each, observed.limit_ranges)
            for role, each in (status.default_requests or DefaultRequests()).to_dict().items()
        },
    )
    if held := _hold(run, observed, status):
        return held
    status = rollout.track(run, observed, status)
    run = replace(
        run,
        learner=status.learner or run.learner,
        unproven=rollout.pending(status),
        avoided_nodes=node_loss.avoided(observed),
    )
    status = status.changed(autoscaler=autoscaling.judge(actors, observed, status))
    if interruption := _interruption(run, observed, status):
        return interruption
    if observed.has_kueue:
        wanted, refusal = kueue.request(run, observed)
        observed = replace(observed, refusal=refusal)
        if queued := kueue.wait(run, observed, status, wanted):
            return queued
    return kueue.within_quota(run, observed, _train(run, observed, status, cap))


def _refuse(observed: Observed, status: Status, cause: Cause) -> Plan:
    """A job that has run keeps its pods as they are, until the edit is mended."""
    if not (status.start_time and status.image and status.phase):
        return finish(observed, status, "Failed", cause)
    if outcome := learner_failure.outcome(observed, status):
        return outcome
    if observed.job["spec"].get("suspend"):
        return cleanup.suspend(observed, status)
    if late := deadlines.judge(observed, status):
        return finish(observed, status, "Failed", late)
    return Plan(report.in_phase(observed, report.at_rest(status), status.phase, cause))


def _admit(job: RLJob, observed: Observed, status: Status, settings: Settings) -> Plan:
    """Pins what must stay the same for as long as the job lives, or until it goes on."""
    limits.check(job.spec, settings, has_begun=status.learner is not None)
    name, storage = job.metadata.name, job.spec.storage
    path = names.run_folder(name, created(observed.job), observed.uid)
    folder = {"claimName": storage.claim_name or names.claim(name), "path": path}
    if storage.uri:
        folder = {"uri": f"{storage.uri.removesuffix('/')}/{path}"}
    defaults = settings.jobs.default_requests
    status = status.changed(
        default_requests=DefaultRequests(learner=defaults.learner, actor=defaults.actor),
        image=job.spec.image or settings.trainer_image,
        gang_scheduler="kueue" if observed.has_kueue else settings.jobs.gang_scheduler,
        run_folder=status.run_folder or RunFolder.model_validate(folder),
        learner=status.learner or FIRST_LEARNER,
        autoscaler=autoscaling.judge(job.spec.actors, observed, status),
    )
    if job.spec.suspend:
        return cleanup.suspend(observed, status)
    status = status.changed(actors=report.actors(observed, autoscaling.wanted(job, status)))
    events = [report.Event("DoubtfulSpec", doubt, warning=True) for doubt in doubts(job)]
    return Plan(report.in_phase(observed, status, "Pending", report.STARTING), events)


def _hold(run: Run, observed: Observed, status: Status) -> Plan | None:
    """A job may wait hours for its code or for another job, and its mistakes must not."""
    plan = job_code.judge(run, observed, status)
    if run.job.spec.suspend:
        return plan
    plan = plan or waiting.wait(observed, status)
    if plan and not (status.start_time or observed.learner_job):
        try:
            children.check_templates(run)
        except InputError as error:
            return finish(observed, status, "Failed", Cause("InvalidJob", str(error)))
    return plan


def _interruption(run: Run, observed: Observed, status: Status) -> Plan | None:
    """Whatever ends or stops the training. The first that applies counts."""
    if outcome := learner_failure.outcome(observed, status):
        return outcome
    if run.job.spec.suspend:
        return cleanup.suspend(observed, status)
    if late := deadlines.judge(observed, status):
        return finish(observed, status, "Failed", late)
    job = observed.learner_job
    lost = job and learner_failure.judge(job, observed.pods_of(job))
    if lost := lost or node_loss.of_learners(run, observed):
        excused = rollout.after_crash(run, observed, status, lost)
        return excused or learner_failure.after_loss(run, observed, status, lost)
    if observed.keys_are_lost:
        status = status.changed(key_rotations=(status.key_rotations or 0) + 1)
        return cleanup.stop_pods(observed, status, report.KEYS_LOST) or Plan(status)
    return None


def _train(run: Run, observed: Observed, status: Status, cap: Cause | None) -> Plan:
    """Brings the children up to date. `cap` says that the job asks for more actors than it gets."""
    learner_job = observed.learner_job
    replaced = [job for job in observed.children("Job") if job is not learner_job]
    if learner_job is None and (
        blocker := learner_failure.backoff(run.learner, observed.now) or cleanup.find(observed)
    ):
        status = report.at_rest(status, learner_failure.last_result(observed.pods("learner")))
        cause = rollout.of_learners(status, None) or blocker
        status = report.in_phase(observed, status, "Pending", cause)
        return Plan(status, delete=replaced, wake_after=RECHECK_SECONDS)

    desired = kueue.allowed_actors(run, observed, autoscaling.wanted(run.job, status))
    desired = gang.allowed_actors(run, observed, desired)
    status = status.changed(actors=report.actors(observed, desired))
    apply, refusal = [], observed.refusal
    try:
        # One at a time, so that a bad edit of the actors does not keep a learner from starting.
        for child in children.due(run, observed, desired):
            apply.append(child)
        if learner_job and not refusal and children.is_stale(learner_job, run, "learner"):
            plan = learner_failure.replace_learner(run.learner, observed, status, report.EDITED)
            # The new learner would turn away the actors of any group that the edit has replaced.
            groups = [each for each in apply if each["kind"] == "Deployment" and group_of(each)]
            return replace(plan, dry_run=[children.learner_job(run.with_next_learner()), *groups])
    except InputError as error:
        refusal = Cause("InvalidJob", str(error))
    # A bad edit is reported, and does not cost a job its training.
    if refusal and refusal.is_invalid and not (status.start_time or observed.deployments):
        return finish(observed, status, "Failed", refusal)

    status = assessment.with_progress(run.job, status, observed)
    crashing = actor_failure.judge(status.actor_crashes, observed.pods("actor"))
    if crashing and not rollout.edits_actors(status):
        return finish(observed, status, "Failed", crashing)
    phase, cause = assessment.state(run.job, status, replace(observed, refusal=refusal))
    if cause is report.TRAINING:
        cause = cap or cause
    may_pass = cause.may_pass or (cause is report.QUEUED and any(desired.values()))
    plan = Plan(
        report.in_phase(observed, status, phase, cause),
        apply=apply,
        delete=replaced if refusal else replaced + children.removed(run, observed),
        last_patches=indices.hand_out(run.job.spec, observed),
        scale=children.resized(observed, desired),
        wake_after=RECHECK_SECONDS if may_pass else None,
    )
    for name, own in run.groups.items():
        plan = node_loss.with_relief(own, observed, plan, desired[name])
    return plan
