"""The failure policy: what it means when a learner's pod ends."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from pydantic import ValidationError

from rljob.spec.outcome import ExitStatus, Result
from rljob_operator.kube.objects import (
    Object,
    condition,
    has_ended,
    index_of,
    is_deleted,
    is_suspended,
    termination,
)
from rljob_operator.observed import Cause

FINAL_FAILURES = (ExitStatus.TARGET_MISSED, ExitStatus.HOPELESS)
# How long the other learners get to end after the first has.
EXIT_GRACE = timedelta(seconds=30)

_REASONS = {
    ExitStatus.SUCCEEDED: "Completed",
    ExitStatus.TARGET_MISSED: "TargetNotReached",
    ExitStatus.HOPELESS: "TrainingError",
}


@dataclass(frozen=True)
class Finished:
    phase: Literal["Succeeded", "Failed"]
    cause: Cause
    result: Result | None = None


@dataclass(frozen=True)
class Lost:
    cause: Cause
    crashes: int = 0


def judge(job: Object, pods: list[Object]) -> Finished | Lost | None:
    """The fate of one learner Job, given its pods, oldest first. None while it goes on."""
    for pod in sorted(pods, key=index_of):
        if finished := _finished(pod):
            return finished
    # A queue that takes the pods away gives them back, to the Job that holds the place in it.
    if is_suspended(job):
        return None

    ended = [pod for pod in pods if has_ended(pod) or is_deleted(pod)]
    # If the Job replaced a pod while the operator was down, that work is not thrown away.
    # The crashes are counted when the new pod ends, since the old ones are still there.
    filled = {index_of(pod) for pod in pods if pod not in ended}
    if vacant := [pod for pod in ended if index_of(pod) not in filled]:
        if crashed := [pod for pod in ended if not _disruption(pod)]:
            # Learners that crash together are one failure.
            return Lost(_crash(crashed[-1]), max(Counter(map(index_of, crashed)).values()))
        return _disrupted(_disruption(vacant[-1]))

    # A learner that starts on a finished run repeats its result, so no outcome is lost this way.
    status = job.get("status", {})
    spent = status.get("failed") or status.get("succeeded") or condition(job, "Failed")
    if spent and len(filled) < job["spec"]["completions"]:
        return _disrupted("its pod is gone")
    return None


def last_result(pods: list[Object]) -> Result | None:
    """The result with which the latest learner stopped, if its pod is still there to say."""
    results = (_result(pod) for pod in reversed(pods) if index_of(pod) == 0)
    return next(filter(None, results), None)


def are_leaving(pods: list[Object], now: datetime) -> bool:
    """Whether a learner has just given the outcome, and the others have yet to follow it."""
    ends = [(termination(pod) or {}).get("finishedAt") for pod in pods if _finished(pod)]
    recent = any(end and now - datetime.fromisoformat(end) < EXIT_GRACE for end in ends)
    return recent and not all(map(has_ended, pods))


def describe_exit(terminated: Object) -> str:
    """How a container ended, with the end of its log."""
    if terminated.get("reason") == "OOMKilled":
        return "ran out of memory (OOMKilled); raise its memory limit"
    log = terminated.get("message", "").strip()
    return f"exited with status {terminated['exitCode']}" + (f":\n{log}" if log else "")


def _finished(pod: Object) -> Finished | None:
    terminated = termination(pod)
    if terminated is None or (code := terminated["exitCode"]) not in _REASONS:
        return None
    phase: Literal["Succeeded", "Failed"] = "Failed" if code in FINAL_FAILURES else "Succeeded"
    if (result := _result(pod)) is None:
        # The kubelet cuts the message short in a pod of many containers.
        return Finished(phase, Cause(_REASONS[code], f"The learner {describe_exit(terminated)}"))
    return Finished(phase, Cause(result.reason, result.message), result)


def _result(pod: Object) -> Result | None:
    try:
        return Result.model_validate_json((termination(pod) or {}).get("message", ""))
    except ValidationError:
        return None


def _disrupted(how: str | None) -> Lost:
    return Lost(Cause("LearnerDisrupted", f"The learner was stopped: {how}"))


def _disruption(pod: Object) -> str | None:
    if target := condition(pod, "DisruptionTarget"):
        return str(target.get("message") or target["reason"])
    if is_deleted(pod):
        return "its pod was deleted"
    # A reason on the pod is the kubelet enforcing one of the pod's own limits, also by SIGTERM.
    exit_code = (termination(pod) or {}).get("exitCode")
    if exit_code == ExitStatus.INTERRUPTED and "reason" not in pod["status"]:
        return "it got SIGTERM"
    return None


def _crash(pod: Object) -> Cause:
    status, terminated = pod["status"], termination(pod)
    if "reason" in status or terminated is None:
        why = status.get("message") or status.get("reason") or "an init container failed"
        return Cause("LearnerCrashed", f"The learner's pod failed: {why}")
    reason = "OOMKilled" if terminated.get("reason") == "OOMKilled" else "LearnerCrashed"
    return Cause(reason, f"The learner {describe_exit(terminated)}")
