"""MLflow, through its client."""

import importlib.util
import logging
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rljob._runtime.user_code.imports import import_module
from rljob.errors import InputError
from rljob.spec.outcome import Result
from rljob.spec.sections.experiment import Mlflow
from rljob_learner.telemetry.tracking.base import Row, TrackedRun, result_metrics

log = logging.getLogger(__name__)

_KEY_TAG = "rljob.run"
_UPLOAD_TAG = "rljob.upload"
_NO_BOTO = "MLflow uploads to S3 with boto3, which comes with rljob's extra 'mlflow-s3'"
_STATUSES = {"Succeeded": "FINISHED", "Failed": "FAILED", "Suspended": "KILLED"}
_LONGEST_NAME, _LONGEST_VALUE = 250, 500
_DEFAULTS = {
    # The sender tries again by itself, and the client's own retries would take minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


class MlflowTracker:
    def __init__(self, settings: Mlflow, run: TrackedRun) -> None:
        os.environ.update(_DEFAULTS | dict(os.environ))
        self._mlflow = import_module("mlflow", "it comes with rljob's extra 'mlflow'")
        self._uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI")
        if not self._uri:
            raise InputError("set uri, or the variable MLFLOW_TRACKING_URI")
        self._run, self._experiment = run, settings.experiment or run.group

    def start(self) -> None:
        try:
            self._client = self._mlflow.MlflowClient(self._uri)
            self._describe(self._find_or_make_run())
        except self._mlflow.MlflowException as error:
            # Another job of the sweep may just have made the experiment.
            is_a_race = error.error_code == "RESOURCE_ALREADY_EXISTS"
            if error.get_http_status_code() in (400, 401, 403, 404) and not is_a_race:
                raise InputError(str(error)) from None
            raise

    def log(self, rows: Sequence[Row]) -> None:
        metrics = [
            self._mlflow.entities.Metric(
                _name(name), value, int(1000 * row.unix_time), row.env_steps
            )
            for row in rows
            for name, value in row.metrics.items()
        ]
        self._client.log_batch(self._id, metrics)

    def log_video(self, env_steps: int, path: Path) -> None:
        self._client.log_artifact(self._id, str(path), "recordings")

    def finish(self, result: Result, policy: Path | None) -> None:
        """The run ends first, or it would stay RUNNING if the upload failed or took too long."""
        client = self._client
        try:
            self.log([Row(time.time(), result.env_steps, result_metrics(result))])
            client.set_tag(self._id, "rljob.reason", result.reason)
        finally:
            client.set_terminated(self._id, _STATUSES[result.phase])
        if policy:
            client.set_tag(self._id, _UPLOAD_TAG, "unfinished")
            try:
                client.log_artifacts(self._id, str(policy))
            except Exception as error:
                client.set_tag(self._id, _UPLOAD_TAG, f"failed: {type(error).__name__}")
                raise
            client.set_tag(self._id, _UPLOAD_TAG, "finished")

    def _find_or_make_run(self) -> Any:
        client, run = self._client, self._run
        found = client.get_experiment_by_name(self._experiment)
        experiment = found.experiment_id if found else client.create_experiment(self._experiment)
        [tracked] = client.search_runs(
            [experiment], f"tags.`{_KEY_TAG}` = '{run.key}'", max_results=1
        ) or [client.create_run(experiment, tags={_KEY_TAG: run.key}, run_name=run.name)]
        self._id: str = tracked.info.run_id
        if tracked.info.artifact_uri.startswith("s3:") and not importlib.util.find_spec("boto3"):
            log.warning("the policy will not be uploaded: %s", _NO_BOTO)
        return tracked

    def _describe(self, tracked: Any) -> None:
        # A parameter can never change, so one that a resume has changed becomes a tag.
        settings = {
            _name(path): str(value)[:_LONGEST_VALUE] for path, value in self._run.settings.items()
        }
        before, entities = tracked.data.params, self._mlflow.entities
        try:
            self._client.log_batch(
                self._id,
                params=[entities.Param(k, v) for k, v in settings.items() if k not in before],
                tags=[entities.RunTag(k, v) for k, v in settings.items() if before.get(k, v) != v],
            )
        except Exception:
            # A tracker that has not started is never finished.
            self._client.set_terminated(self._id, "KILLED")
            raise
        self._client.update_run(self._id, "RUNNING")


def _name(text: str) -> str:
    """MLflow takes only some characters, and only what is also a plain relative path."""
    parts = re.sub(r"[^\w./ -]", "_", text[:_LONGEST_NAME]).split("/")
    return "/".join(part if part.strip(".") else "_" for part in parts)
