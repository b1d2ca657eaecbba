"""Noticing that a job whose pods run gets no steps."""

from datetime import datetime, timedelta

from rljob.spec.status import Status
from rljob_operator.observed import Cause

PATIENCE = timedelta(minutes=2)

STALLED = Cause(
    "Stalled",
    "The pods run, but the learner has reported no env step and no update for two minutes. A "
    "simulator or the learner may hang, or the actors or the operator may not reach it",
)


def until_stalled(status: Status, now: datetime) -> float | None:
    """In seconds. None unless the job's pods run."""
    if status.last_progress_time is None:
        return None
    return (datetime.fromisoformat(status.last_progress_time) + PATIENCE - now).total_seconds()


def judge(status: Status, now: datetime) -> Cause | None:
    left = until_stalled(status, now)
    return STALLED if left is not None and left <= 0 else None
