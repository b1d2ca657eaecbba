"""Weights & Biases, through its SDK."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from rljob._runtime.imports import import_module
from rljob.errors import InputError
from rljob.spec.experiment import Wandb
from rljob.spec.outcome import Result
from rljob_learner.tracking.base import Row, TrackedRun, Tracker, result_metrics

_STEP = "env_steps"


class WandbTracker(Tracker):
    def __init__(self, settings: Wandb, run: TrackedRun) -> None:
        self._wandb = import_module("wandb", "it comes with rljob's extra 'wandb'")
        self._settings, self._run = settings, run

    def start(self) -> None:
        wandb, run = self._wandb, self._run
        try:
            self._tracked = wandb.init(
                entity=self._settings.entity,
                project=self._settings.project or run.group,
                id=run.key,
                name=run.name,
                group=run.group,
                config=dict(run.settings),
                allow_val_change=True,
                resume="allow",
                reinit="create_new",
                dir=run.local_folder or tempfile.gettempdir(),
                # Its metadata holds the command line, where `--set` may have a credential.
                settings=wandb.Settings(
                    console="off", silent=True, disable_git=True, x_disable_meta=True
                ),
            )
        except (wandb.errors.UsageError, wandb.errors.AuthenticationError) as error:
            raise InputError(
                f"{error} (WANDB_API_KEY logs in, and WANDB_MODE=offline needs no key)"
            ) from None
        # Its own step may never fall, and env steps do when a run goes back to a checkpoint.
        self._tracked.define_metric("*", step_metric=_STEP)

    def log(self, rows: Sequence[Row]) -> None:
        for row in rows:
            self._tracked.log({**row.metrics, _STEP: row.env_steps})

    def finish(self, result: Result, policy: Path | None) -> None:
        self._tracked.summary.update({**result_metrics(result), "result/reason": result.reason})
        if policy:
            self._tracked.log_artifact(policy, f"policy-{self._run.key}", "model")
        self._tracked.finish(exit_code=int(result.phase == "Failed"))
