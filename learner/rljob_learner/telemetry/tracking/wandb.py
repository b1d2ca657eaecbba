"""Weights & Biases, through its SDK."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from rljob._runtime.user_code.imports import import_module
from rljob.errors import InputError, StorageError
from rljob.spec.outcome import Result
from rljob.spec.sections.experiment import Wandb
from rljob_learner.telemetry.tracking.base import Row, TrackedRun, result_metrics

_STEP = "env_steps"
_COPY_SECONDS = 30
# A bucket takes the whole file each time, so the copies thin out as the run ages.
_COPY_SHARE = 0.01


class WandbTracker:
    def __init__(self, settings: Wandb, run: TrackedRun) -> None:
        self._wandb = import_module("wandb", "it comes with rljob's extra 'wandb'")
        self._settings, self._run = settings, run
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._ended = False
        self._began_at = self._copied_at = time.monotonic()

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
                dir=run.folder.local or self._scratch.name,
                # Its metadata holds the command line, where `--set` may have a credential.
                settings=wandb.Settings(
                    console="off", silent=True, disable_git=True, x_disable_meta=True
                ),
            )
        except (wandb.errors.UsageError, wandb.errors.AuthenticationError) as error:
            raise InputError(
                f"{error} (WANDB_API_KEY logs in, and WANDB_MODE=offline needs no key)"
            ) from None
        self._offline, self._files = self._tracked.offline, Path(self._tracked.dir)
        # Its own step may never fall, and env steps do when a run goes back to a checkpoint.
        self._tracked.define_metric("*", step_metric=_STEP)

    def log(self, rows: Sequence[Row]) -> None:
        for row in rows:
            self._tracked.log({**row.metrics, _STEP: row.env_steps})
        now = time.monotonic()
        if now - self._copied_at >= max(_COPY_SECONDS, _COPY_SHARE * (now - self._began_at)):
            self._copied_at = now
            # The rows are logged, and the sender would log them again. The end brings a new try.
            with contextlib.suppress(StorageError):
                self._copy_to_the_bucket()

    def log_video(self, env_steps: int, path: Path) -> None:
        video = self._wandb.Video(str(path), format="mp4")
        self._tracked.log({"evaluation": video, _STEP: env_steps})

    def finish(self, result: Result, policy: Path | None) -> None:
        if not self._ended:
            self._end(result, policy)
            self._ended = True
        self._copy_to_the_bucket()
        self._scratch.cleanup()

    def _end(self, result: Result, policy: Path | None) -> None:
        tracked = self._tracked
        tracked.summary.update({**result_metrics(result), "result/reason": result.reason})
        if policy and self._offline:
            # An artifact would wait outside the run's folder, where another machine cannot sync it.
            shutil.copytree(policy, self._files, dirs_exist_ok=True)
            for path in filter(Path.is_file, policy.rglob("*")):
                tracked.save(self._files / path.relative_to(policy), self._files, "now")
        elif policy:
            tracked.log_artifact(policy, f"policy-{self._run.key}", "model")
        tracked.finish(exit_code=int(result.phase == "Failed"))

    def _copy_to_the_bucket(self) -> None:
        """What `wandb sync` needs of an offline run, which would be lost with the pod."""
        if self._offline and self._run.folder.local is None:
            own = self._files.parent
            for path in filter(Path.is_file, (*self._files.rglob("*"), *own.glob("*.wandb"))):
                name = f"wandb/{own.name}/{path.relative_to(own)}"
                self._run.folder.write(name, path.read_bytes())
