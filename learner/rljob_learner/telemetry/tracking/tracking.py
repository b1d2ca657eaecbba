"""The trackers that a manifest names."""

import math
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

from rljob.errors import about
from rljob.spec import RLJob
from rljob.spec.comparison import group_name, settings_of
from rljob.spec.outcome import Result
from rljob.storage.folders import Folder
from rljob_learner.telemetry.tracking.base import Row, TrackedRun, Tracker
from rljob_learner.telemetry.tracking.mlflow import MlflowTracker
from rljob_learner.telemetry.tracking.sender import Sender
from rljob_learner.telemetry.tracking.wandb import WandbTracker

_KINDS: dict[str, Callable[..., Tracker]] = {"mlflow": MlflowTracker, "wandb": WandbTracker}
_REFUSAL_SECONDS = 3


class Tracking:
    def __init__(self, job: RLJob, folder: Folder) -> None:
        self._job, self._folder = job, folder
        self._key = secrets.token_hex(8)
        self._senders: list[Sender] = []

    def start(self, has_trained: bool) -> None:
        """Raises InputError for a tracker's refusal, unless that would end a run under way."""
        job, trackers = self._job, dict[str, Tracker]()
        settings = settings_of(job.spec) | {"seed": job.spec.seed}
        run = TrackedRun(self._key, job.metadata.name, group_name(job), settings, self._folder)
        for name, kind in _KINDS.items():
            if (own := getattr(job.spec.tracking, name, None)) is not None:
                with about(f"spec.tracking.{name}"):
                    trackers[name] = kind(own, run)
        self._senders = [Sender(name, each, self._folder) for name, each in trackers.items()]
        for sender in () if has_trained else self._senders:
            sender.tried.wait(_REFUSAL_SECONDS)
            if sender.refusal:
                raise sender.refusal

    def add(self, row: Mapping[str, float | None]) -> None:
        if self._senders:
            metrics = {k: v for k, v in row.items() if v is not None and math.isfinite(v)}
            env_steps = int(metrics.pop("env_steps"))
            for sender in self._senders:
                sender.add(Row(time.time(), env_steps, metrics))

    def add_video(self, env_steps: int, mp4: bytes) -> None:
        for sender in self._senders:
            sender.videos.append((env_steps, mp4))

    def finish(self, result: Result, deadline: float) -> None:
        for sender in self._senders:
            sender.finish(result)
        for sender in self._senders:
            if not sender.refusal or result.reason != "InvalidJob":
                sender.wait(deadline)

    def state_dict(self) -> dict[str, Any]:
        return {"key": self._key}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._key = state["key"]
