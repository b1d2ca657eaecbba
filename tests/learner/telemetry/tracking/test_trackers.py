"""Against a real MLflow server on loopback, and W&B's offline mode."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

import rljob
from rljob.experiments.cluster.pull.fetch import fetch
from rljob.spec.sections.experiment import Wandb
from rljob.storage.folders import Folder
from rljob_learner.telemetry.recordings.camera import Camera, Video
from rljob_learner.telemetry.tracking import wandb
from rljob_learner.telemetry.tracking.base import Row, TrackedRun
from tests.learner.telemetry.tracking.test_sender import TESTED
from tests.learner.training.support import DIAL, ROUNDS, rows
from tests.support import train

pytestmark = pytest.mark.slow
GIF = b"GIF89a\x01\x00\x01\x00"


@pytest.fixture(autouse=True)
def no_reports_home(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_MODE", "offline")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb-home"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    uri = f"http://127.0.0.1:{port}"
    options = (f"--port={port}", "--workers=1", "--backend-store-uri=sqlite:///runs.db")
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    process = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", *options],
        cwd=tmp_path_factory.mktemp("mlflow"),
        env=os.environ | quiet,
        start_new_session=True,
    )
    try:
        for _ in range(600):
            try:
                urllib.request.urlopen(f"{uri}/health").close()
                break
            except OSError:
                time.sleep(0.2)
        yield uri
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def tracked(folder, steps, **tracking):
    environment = DIAL | {"infoMetrics": ["sum(cost)"], "kwargs": {"level": 3}}
    return train(folder, environment, **ROUNDS, tracking=tracking, stop={"envSteps": steps})


def test_one_mlflow_run_has_the_settings_metrics_and_policy_across_a_resume(server, tmp_path):
    from mlflow import MlflowClient

    for steps in (100, 200):
        result = tracked(tmp_path / "run", steps, mlflow={"uri": server, "experiment": "it's; odd"})
    client = MlflowClient(server)
    [run] = client.search_runs([client.get_experiment_by_name("it's; odd").experiment_id])
    assert (run.info.status, run.info.run_name) == ("FINISHED", "test")
    assert run.data.params["environment.kwargs.level"] == "3"
    assert (run.data.params["stop.envSteps"], run.data.tags["stop.envSteps"]) == ("100", "200")
    assert (run.data.metrics["info/sum_cost_"], run.data.metrics["result/mean_return"]) == (6, 3)
    history = {
        (each.step, each.value) for each in client.get_metric_history(run.info.run_id, "updates")
    }
    assert history == {(row["env_steps"], row["updates"]) for row in rows(tmp_path / "run")}
    copy = client.download_artifacts(run.info.run_id, "", str(tmp_path))
    assert rljob.Run(copy).evaluate(1)["meanReturn"] == 3
    assert rljob.storage.runs.policy_notes(tmp_path)["envSteps"] == str(result.env_steps)


def test_a_video_reaches_both_trackers(server, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setattr(Camera, "film", lambda self, *_: self._on_video(Video(7, b"mp4", GIF)))
    tracking = {"mlflow": {"uri": server, "experiment": "films"}, "wandb": {}}
    evaluation = {"record": True, "episodes": 1}
    train(tmp_path, DIAL, **ROUNDS, tracking=tracking, evaluation=evaluation, stop={"envSteps": 50})
    client = MlflowClient(server)
    [run] = client.search_runs([client.get_experiment_by_name("films").experiment_id])
    listed = client.list_artifacts(run.info.run_id, "recordings")
    assert [each.path for each in listed] == ["recordings/7.mp4"]
    assert {path.read_bytes() for path in tmp_path.glob("wandb/offline-*/**/*.mp4")} == {b"mp4"}


def test_an_mlflow_run_ends_even_if_its_upload_fails(server, tmp_path, monkeypatch, caplog):
    from mlflow import MlflowClient

    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", server)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "dummy")
    experiment = (client := MlflowClient(server)).create_experiment("in S3", "s3://artifacts")
    tracked(tmp_path, 50, mlflow={"uri": server, "experiment": "in S3"})
    [run] = client.search_runs([experiment])
    assert (run.info.status, run.data.metrics["result/mean_return"]) == ("FINISHED", 3)
    assert run.data.tags["rljob.upload"] == "failed: ModuleNotFoundError"
    assert "extra 'mlflow-s3'" in caplog.text


def test_a_refusal_ends_a_new_job_before_training_but_not_one_under_way(server, tmp_path, caplog):
    from mlflow import MlflowClient

    tracking, client = {"mlflow": {"uri": server, "experiment": "gone"}}, MlflowClient(server)
    tracked(tmp_path / "old", 50, **tracking)
    client.delete_experiment(client.get_experiment_by_name("gone").experiment_id)
    refused = tracked(tmp_path / "new", 50, **tracking)
    assert (refused.reason, refused.env_steps) == ("InvalidJob", 0)
    assert refused.message.startswith("spec.tracking.mlflow: ")
    assert tracked(tmp_path / "old", 100, **tracking).reason == "BudgetSpent"
    assert "must be in the 'active' state" in caplog.text
    assert "set uri, or the variable" in tracked(tmp_path / "none", 50, mlflow={}).message


@pytest.mark.parametrize("hangs", [False, True])
def test_a_server_that_is_down_or_silent_does_not_stop_training(tmp_path, caplog, hangs):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if hangs:
            held.listen()
        start, uri = time.monotonic(), f"http://127.0.0.1:{held.getsockname()[1]}"
        result = tracked(tmp_path, 100, mlflow={"uri": uri})
    assert (result.reason, result.seconds < 3) == ("BudgetSpent", True)
    assert time.monotonic() - start < 30
    assert "mlflow lacks the end of this run" in caplog.text


def wandb_records(path):
    """The file is in LevelDB's log format, and is small enough to have no padding."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, record = path.read_bytes(), 7, b""
    while at + 7 <= len(content):
        size, kind = int.from_bytes(content[at + 4 : at + 6], "little"), content[at + 6]
        record, at = record + content[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):
            yield Record.FromString(record)
            record = b""


def test_wandb_gets_one_run_with_the_settings_metrics_and_policy_across_a_resume(tmp_path):
    for steps in (100, 200):
        tracked(tmp_path, steps, wandb={"project": "tests"})
        # Its folders are named by the second.
        time.sleep(1)
    files = sorted(tmp_path.glob("wandb/offline-run-*/*.wandb"))
    records = [record for path in files for record in wandb_records(path)]
    first, second = (record.run for record in records if record.HasField("run"))
    assert (first.run_id, first.project, first.display_name) == (second.run_id, "tests", "test")
    assert {each.key: each.value_json for each in second.config.update}["stop.envSteps"] == "200"
    history = [
        {
            each.key or each.nested_key[0]: json.loads(each.value_json)
            for each in record.history.item
        }
        for record in records
        if record.HasField("history")
    ]
    assert [row["env_steps"] for row in history] == [row["env_steps"] for row in rows(tmp_path)]
    assert history[-1]["info/sum(cost)"] == 6
    assert (files[-1].parent / "files/policy/weights.safetensors").exists()
    saved = {each.path for record in records for each in record.files.files}
    assert {"job.yaml", "policy/weights.safetensors"} <= saved


def test_wandb_offline_reaches_the_bucket_as_it_goes_and_can_be_pulled(tmp_path, monkeypatch):
    monkeypatch.setattr(wandb, "_COPY_SECONDS", 0)
    bucket = Folder(f"memory://{tmp_path.name}/walk")
    bucket.write("job.yaml", b"job")
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/policy.json").write_text("policy")
    tracker = wandb.WandbTracker(Wandb(), TrackedRun("key", "walk", "walk", {}, bucket))
    tracker.start()
    tracker.log([Row(0, 5, {"updates": 1})])
    assert (bucket / "wandb").names()
    tracker.finish(TESTED, tmp_path / "policy")
    fetch(None, "walk", tmp_path / "pulled", False, str(bucket))
    [file] = tmp_path.glob("pulled/wandb/offline-run-*/run-key.wandb")
    summary = {u.key: u.value_json for each in wandb_records(file) for u in each.summary.update}
    assert float(summary["result/interval_low"]) == -1
    assert any(each.HasField("exit") for each in wandb_records(file))
    assert (file.parent / "files/policy.json").read_text() == "policy"
