"""Which edits make a finished job go on in the same run. Nothing else restarts one."""

import math
from dataclasses import replace

from rljob._kube.objects import Object
from rljob.errors import InputError
from rljob.spec.status import AppliedSpec, LearnerStatus, Status, TrainingProgress
from rljob_operator import report
from rljob_operator.observed import Cause, Observed
from rljob_operator.plan import RECHECK_SECONDS, Plan
from rljob_operator.policies import cleanup, limits
from rljob_operator.report import IGNORED
from rljob_operator.resources.run import digest_of
from rljob_operator.settings import Settings

# With these, a run came to its end and nothing went wrong that an edit could mend.
_VERDICTS = ("TargetNotReached", "ConstraintsBroken", "NotTrained")
# An edit can bring these about, so it is no reason to try again.
_CAUSED_BY_EDITS = ("InvalidJob", "DeadlineExceeded")
_NOT_ABOUT_TRAINING = ("suspend", "ttlSecondsAfterFinished")
_SCALE = ("replicas", "autoscale")
# The seconds of training are known from a rate with four digits.
_ROUNDING = 0.99


def note(observed: Observed, before: Status, after: Status) -> Status:
    """Remembers what an unfinished job is working to, which an edit will be held against.

    An edit that comes just as the job ends has had no effect, and so is judged after the end.
    """
    old = before.applied
    if before.phase in report.FINAL or (old and old.generation == observed.generation):
        return after
    new = _applied(observed)
    if old and after.phase in report.FINAL and after.reason not in _CAUSED_BY_EDITS:
        return after.changed(observed_generation=old.generation)
    if old and observed.learner_job and (old.budget, old.targets) != (new.budget, new.targets):
        # A learner keeps the `stop` that it started with.
        new = old.changed(digest=new.digest, scale_digest=new.scale_digest)
    return after.changed(applied=new)


def after_the_end(observed: Observed, status: Status, settings: Settings) -> Plan | None:
    """None unless the spec has changed since it was last looked at."""
    old, tidying = status.applied, cleanup.after_the_end(observed, status)
    if old and old.generation == observed.generation:
        return None
    new = _applied(observed)
    # Whatever an earlier release accepted and ignored must not restart the job now.
    if old is None:
        is_unseen = status.observed_generation != observed.generation
        why = "it came while the operator was upgraded, so make it again" if is_unseen else None
        return replace(tidying, status=_ignoring(observed, status.changed(applied=new), why))
    seen = status.changed(applied=old.changed(generation=observed.generation))
    if seen.applied == new:
        return replace(tidying, status=_ignoring(observed, seen, None))
    if why := _obstacle(old, new, status) or _limit(observed, status, settings):
        return replace(tidying, status=_ignoring(observed, seen, why))
    # The actors have the old manifest, and the Workload has the old quota.
    left = observed.deployments or observed.workload or observed.child("Service")
    if left or any(cleanup.may_be_running(pod, observed.now) for pod in observed.pods("actor")):
        return Plan(delete=tidying.delete, wake_after=RECHECK_SECONDS)
    return Plan(report.in_phase(observed, _again(status, new), "Pending", report.CONTINUING))


def _again(status: Status, applied: AppliedSpec) -> Status:
    """The counts of training and of time go on. The retries start anew, as does what was pinned."""
    progress = report.at_rest(status).progress
    if progress and progress.updates:
        progress = progress.changed(interval=None, test_episodes=None, metric=None)
    else:
        progress = None
    learner = status.learner
    return status.changed(
        applied=applied,
        attempt=(status.attempt or 1) + 1,
        progress=progress,
        # A new Job's learner shuts every earlier one out of the run folder.
        learner=learner and LearnerStatus(restarts=learner.restarts + 1, crashes=0),
        actor_crashes=None,
        last_progress_time=None,
        image=None,
        # With no run to keep to one version, it may as well get the code as it has been mended.
        code=status.code if progress else status.code and status.code.changed(revision=None),
        inputs=status.inputs if progress else None,
    )


def _obstacle(old: AppliedSpec, new: AppliedSpec, status: Status) -> str | None:
    """Why the edit would change nothing."""
    if status.phase == "Failed" and status.reason not in _VERDICTS:
        # Fewer actors mend a job that the chart's limit has kept from starting.
        is_mended = old.digest != new.digest or status.learner is None
        return None if is_mended else "a change to the number of actors restarts no job"
    raised = [name for name, goal in new.targets.items() if goal > old.targets.get(name, -math.inf)]
    eased = any(new.targets.get(name, -math.inf) < goal for name, goal in old.targets.items())
    is_larger = any(new.budget.get(name, math.inf) > most for name, most in old.budget.items())
    if status.reason == "TargetNotReached" and eased and not raised:
        return None
    if status.reason == "TargetReached" and new.targets and not raised:
        return "its target was reached, so raise that or remove it to train further"
    if spent := _spent(old, new, status.progress):
        return f"its budget is spent, so raise {' and '.join(spent)} to train further"
    if not (is_larger or (status.reason == "TargetReached" and new.targets != old.targets)):
        return "only a larger budget in spec.stop trains it further"
    return None


def _spent(old: AppliedSpec, new: AppliedSpec, progress: TrainingProgress | None) -> list[str]:
    if progress is None:
        return []
    counts = (
        (progress.updates, progress.updates_per_second),
        (progress.env_steps, progress.env_steps_per_second),
    )
    seconds = next((count / rate for count, rate in counts if rate), 0)
    if seconds >= _ROUNDING * (most := old.budget.get("seconds", math.inf)):
        seconds = max(seconds, most)
    used = {"envSteps": progress.env_steps, "updates": progress.updates, "seconds": seconds}
    return [
        f"spec.stop.{name} above {used[name]:.0f}"
        for name, most in new.budget.items()
        if used[name] >= most
    ]


def _limit(observed: Observed, status: Status, settings: Settings) -> str | None:
    """What would only fail the job at once, and lose the cause or the success that it has."""
    try:
        spec = observed.parsed({}).spec
        limits.check(spec, settings, has_begun=status.learner is not None)
    except InputError as error:
        return str(error)
    active = int(status.active_seconds(observed.now))
    if (spec.active_deadline_seconds or math.inf) <= active:
        return f"its time is up, so raise spec.activeDeadlineSeconds above {active}"
    return None


def _ignoring(observed: Observed, status: Status, why: str | None) -> Status:
    """Its conditions now describe this generation, or `kubectl wait` would wait for ever."""
    earlier, generation = status.conditions or [], observed.generation
    conditions = [c.changed(observed_generation=generation) for c in earlier if c.type != IGNORED]
    if why:
        cause = Cause(IGNORED, f"The job has finished, and the edit has no effect: {why}")
        conditions.append(report.new_condition(earlier, IGNORED, True, cause, observed))
    return status.changed(conditions=conditions, observed_generation=generation)


def _applied(observed: Observed) -> AppliedSpec:
    try:
        spec = observed.parsed(credentials := dict[str, str]()).spec
    except InputError:
        whole = {k: v for k, v in observed.job["spec"].items() if k not in _NOT_ABOUT_TRAINING}
        return AppliedSpec(generation=observed.generation, digest=digest_of(whole))
    # Without defaults, so that a field which a later version adds is no edit.
    written = spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    actors: Object = written.get("actors", {})
    scales = [
        {name: part.pop(name, None) for name in _SCALE}
        for part in (actors, *actors.get("groups", ()))
    ]
    rest = {k: v for k, v in written.items() if v and k not in _NOT_ABOUT_TRAINING}
    stop = spec.stop.to_dict()
    goal = {"meanReturn": stop["meanReturn"]} if "meanReturn" in stop else {}
    return AppliedSpec(
        generation=observed.generation,
        budget={name: stop[name] for name in ("envSteps", "updates", "seconds") if name in stop},
        targets=goal | spec.stop.self_play_targets,
        digest=digest_of(rest | {"credentials": credentials}),
        scaleDigest=digest_of({"actors": scales}),
    )
