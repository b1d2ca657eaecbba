"""Saving what a run has, in the order of its worth, within the time that there is."""

import contextlib
import logging
import time

from rljob.errors import JOURNAL
from rljob.spec.cost import Cost
from rljob.spec.outcome import GroupResult, Result
from rljob_learner.distributed.group import Group, LearnerLost
from rljob_learner.lifecycle.run import Run
from rljob_learner.lifecycle.stopping import INTERRUPTED, Interrupt
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.telemetry.ledger import Ledger

log = logging.getLogger(__name__)

_TOO_SLOW = "the storage did not answer in time"
# The account is worth less than the policy and the result, which are still to be waited for.
_LEDGER_SECONDS = 2


class Shutdown:
    """A `run` is None if training never began."""

    def __init__(
        self, folder: RunFolder, group: Group, interrupt: Interrupt, ledger: Ledger
    ) -> None:
        self._folder, self._group, self._interrupt = folder, group, interrupt
        self._ledger = ledger

    def after_stop(self, run: Run | None, result: Result) -> Result:
        """The leader writes the result, and any other learners end only after it."""
        group, deadline, result = self._group, self._interrupt.deadline(), _totalled(run, result)
        if group.is_leader:
            if run:
                run.save()
            result = self._write(run, result, deadline)
        else:
            self._settle(deadline)
        if run:
            run.replays.finish(run.budget.env_steps, deadline)
        with contextlib.suppress(LearnerLost):
            return Result.model_validate_json(group.all_gather(result.to_json())[0])
        return result if group.is_leader else INTERRUPTED

    def after_losing_a_learner(self, run: Run | None) -> Result:
        """Each survivor has the newest weights, and cannot know which others survive."""
        self._group.close()
        if run:
            deadline = self._interrupt.deadline()
            run.save()
            self._folder.await_checkpoint(deadline)
            run.replays.finish(run.budget.env_steps, deadline)
        return _totalled(run, INTERRUPTED)

    def after_error(self, run: Run | None, result: Result) -> Result:
        """The state may be half updated, so the last checkpoint stays the last."""
        if run:
            run.callbacks.disable()
        return self._write(run, _totalled(run, result), self._interrupt.deadline())

    def _write(self, run: Run | None, result: Result, deadline: float) -> Result:
        if run and self._group.is_leader:
            run.report(last=True)
            run.stats.warn_of_missing_info()
            run.stats.warn_of_empty_sums()
            run.best.save_latest()
            run.snapshots.save_last()
            if run.recordings and result.is_verdict:
                run.recordings.finish(self._interrupt.requested)
        JOURNAL.info("%s: %s", result.phase, result.message)
        folder, overdue = self._folder, self._interrupt.overdue
        if not folder.await_checkpoint(deadline):
            lack = f"the last checkpoint is not saved: {folder.writer.error or _TOO_SLOW}"
            log.error("%s", lack)
            result = result.model_copy(update={"message": f"{result.message}; {lack}"})
        elif run:
            run.callbacks.after_any_checkpoint()
        result = result.model_copy(update={"cost": self._settle(deadline)})
        if folder.await_results(overdue) and folder.end(result, overdue):
            return result
        # The next learner comes to the result again, and may have better luck with the storage.
        message = f"stopped before all was saved: {folder.writer.error or _TOO_SLOW}"
        log.error("%s", message)
        return _totalled(
            run, INTERRUPTED.model_copy(update={"message": message, "cost": result.cost})
        )

    def _settle(self, deadline: float) -> Cost | None:
        soon = min(deadline, time.monotonic() + _LEDGER_SECONDS)
        return self._ledger.settle(lambda: time.monotonic() > soon)


def _totalled(run: Run | None, result: Result) -> Result:
    if run is None:
        return result
    totals: dict[str, object] = {
        "seconds": run.budget.seconds,
        "training_return": run.stats.columns()["mean_return"],
        "evaluation_return": run.best.evaluation_return,
        "dataset_steps": run.start.dataset.steps if run.start.dataset else None,
        **run.reporter.counts(run.trainer.status()),
    }
    if run.stats.groups:
        totals["groups"] = {
            name: (result.groups or {})
            .get(name, GroupResult())
            .model_copy(
                update={
                    "env_steps": group.env_steps,
                    "episodes": group.episodes,
                    "training_return": group.window.columns()["mean_return"],
                    "evaluation_return": run.best.evaluation_return_in(group.evaluated_task),
                }
            )
            for name, group in run.stats.groups.items()
        }
    if result.rating is None and run.stats.standings:
        totals["rating"] = run.stats.standings.rating
    return result.model_copy(update=totals)
