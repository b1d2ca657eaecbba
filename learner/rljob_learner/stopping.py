"""When a run stops, and with what result."""

import math
import os
import time
from collections.abc import Callable

from rljob.spec.outcome import Result
from rljob_learner.actors.failures import ActorFailures
from rljob_learner.evaluation.episode_stats import EpisodeStats
from rljob_learner.evaluation.evaluator import Evaluator
from rljob_learner.trainer import Trainer

INTERRUPTED = Result(phase="Suspended", reason="Interrupted", message="training was interrupted")

# The rest is left for the process to end in.
_GRACE_SHARE = 0.85


class Interrupted(BaseException):
    """Leaves work that comes before the training loop."""


class Interrupt:
    """A request from outside to stop, and the grace period that follows it."""

    def __init__(self, signalled: Callable[[], bool]) -> None:
        self._signalled = signalled
        self._grace = _GRACE_SHARE * float(os.environ.get("RLJOB_GRACE_SECONDS", 30))
        self._deadline = math.inf

    def requested(self) -> bool:
        if self._deadline == math.inf and self._signalled():
            self._deadline = time.monotonic() + self._grace
        return self._deadline < math.inf

    def result(self) -> Result | None:
        return INTERRUPTED if self.requested() else None

    def check(self) -> None:
        if self.requested():
            raise Interrupted

    def overdue(self) -> bool:
        return self.requested() and time.monotonic() > self._deadline

    def deadline(self) -> float:
        """For work that can be done without. It gets one grace period even if nobody has asked."""
        return min(self._deadline, time.monotonic() + self._grace)


class StopCondition:
    def __init__(
        self,
        trainer: Trainer,
        stats: EpisodeStats,
        evaluator: Evaluator | None,
        failures: ActorFailures,
        interrupt: Interrupt,
    ) -> None:
        self._trainer, self._stats, self._evaluator = trainer, stats, evaluator
        self._failures, self._interrupt = failures, interrupt

    def reached(self) -> Result | None:
        self._trainer.budget.tick()
        return self._stats.result_on_target() or self._out_of_budget() or self._cut_short()

    def _out_of_budget(self) -> Result | None:
        trained = self._trainer.idle and self._trainer.budget.spent
        if trained and (self._evaluator is None or self._evaluator.finished):
            message = self._trainer.budget.stop_message
            return (
                self._stats.result_when_stopped(message)
                if message
                else self._stats.result_at_the_end()
            )
        return None

    def _cut_short(self) -> Result | None:
        return self._failures.result or self._interrupt.result()
