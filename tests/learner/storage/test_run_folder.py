"""Storage that fails, for a while or for good."""

import errno
import os
import threading
import time

import pytest
from prometheus_client import CollectorRegistry

from rljob import InputError
from rljob.storage.folders import Folder
from rljob_cli.training import single_process
from rljob_learner.lifecycle.prometheus import LearnerMetrics
from rljob_learner.storage import writer
from rljob_learner.storage.checkpoint_files import CheckpointFiles
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.training.budget import Budget
from tests.learner.small import small
from tests.support import job, train


class Disk:
    full = False


@pytest.fixture
def disk(monkeypatch):
    disk, fsync = Disk(), os.fsync

    def sync(descriptor):
        if disk.full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", sync)
    monkeypatch.setattr(writer, "_FIRST_RETRY_SECONDS", 0.01)
    yield disk
    disk.full = False
    for thread in threading.enumerate():
        if thread.name == "writer":
            thread.join()


def test_a_full_disk_keeps_the_last_checkpoint_shows_and_is_retried(tmp_path, disk):
    registry, seen = CollectorRegistry(), {}

    def watch():
        if learner.folder.checkpointed_at and not seen:
            disk.full = seen["filled"] = True
        elif disk.full and learner.folder.writer.failures > 3:
            registry.register(LearnerMetrics(job(), learner, {}))
            seen["error"] = learner.progress.storage_error
            seen["metric"] = registry.get_sample_value(
                "rljob_storage_errors_total", {"rljob": "test"}
            )
            seen["updates"] = learner.run.trainer.updates
            seen["saved"] = CheckpointFiles(Folder(tmp_path / "checkpoints")).latest()["training"][
                "updates"
            ]
            disk.full = False
        return "error" in seen and learner.progress.storage_error is None

    spec = small("impala", 1, checkpoint={"intervalSeconds": 0.05}, stop={"seconds": 30})
    local = single_process.SingleProcess(job(**spec), tmp_path)
    learner = local.learner
    result = local.train(watch)
    assert result.reason == "Interrupted"
    assert seen["error"].endswith("No space left on device")
    assert seen["metric"] > 3
    assert seen["saved"] < seen["updates"]
    assert (
        CheckpointFiles(Folder(tmp_path / "checkpoints")).latest()["training"]["updates"]
        == result.updates
    )
    assert not list(tmp_path.rglob("*.partial"))


def test_a_finished_run_waits_until_its_policy_can_be_written(tmp_path, disk):
    disk.full = True
    threading.Timer(1.5, setattr, (disk, "full", False)).start()
    assert train(tmp_path, **small("impala", 100)).reason == "BudgetSpent"
    assert (tmp_path / "policy/weights.safetensors").exists()


def test_a_run_that_could_not_be_saved_is_not_reported_as_a_success(tmp_path, disk, monkeypatch):
    monkeypatch.setenv("RLJOB_GRACE_SECONDS", "0.2")
    disk.full, signals = True, []
    threading.Timer(1.5, signals.append, (15,)).start()
    result = single_process.train(job(**small("impala", 100)), tmp_path, lambda: bool(signals))
    assert (result.phase, "No space left" in result.message) == ("Suspended", True)


def test_slow_storage_holds_no_update_up_and_piles_nothing_up(tmp_path, monkeypatch):
    write, close, ended, waits = CheckpointFiles.write, Budget.close, threading.Event(), []
    monkeypatch.setattr(Budget, "close", lambda budget: (close(budget), ended.set()))
    monkeypatch.setattr(
        CheckpointFiles, "write", lambda *a: (waits.append(ended.wait(60)), write(*a))[1]
    )
    spec = small("impala", 1, checkpoint={"intervalSeconds": 0.001}, stop={"updates": 50})
    assert train(tmp_path, **spec).updates == 50
    # The first write lasted until training was over, and many more were due meanwhile.
    assert all(waits)
    assert 2 <= len(waits) <= 4


def test_unwritable_storage_is_refused_at_the_start_or_waited_for_by_a_replacement(tmp_path):
    (tmp_path / "file").touch()
    folder = RunFolder(tmp_path / "file/run")
    with pytest.raises(InputError, match=r"not writable: cannot write .*Not a directory"):
        folder.probe(0, patient=False, give_up=lambda: False)
    threading.Timer(0.2, (tmp_path / "file").unlink).start()
    assert folder.probe(0, patient=True, give_up=lambda: False)
    assert folder.writer.failures


def test_an_unknown_kind_of_uri_is_refused():
    with pytest.raises(InputError, match="cannot open bucket://x: Protocol not known"):
        Folder("bucket://x")


def test_a_whole_run_is_kept_and_resumed_at_a_uri(caplog):
    uri = f"memory://runs/{time.time_ns()}"
    results = [train(uri, **small("apex", steps)) for steps in (200, 300)]
    assert results[0].updates < results[1].updates < 2 * results[0].updates
    assert Folder(uri).names() == [
        "checkpoints",
        "job.yaml",
        "log.txt",
        "policy",
        "progress.csv",
        "provenance.json",
        "result.json",
        "snapshots",
        "tensorboard",
        "usage",
    ]
    steps = [line.split(",")[1] for line in Folder(uri).read("progress.csv").decode().splitlines()]
    assert {str(result.env_steps) for result in results} <= set(steps)
    assert not caplog.records


@pytest.mark.parametrize("name", ["a[1]*", "a::b", "with space?"])
def test_a_folders_name_is_never_read_as_a_pattern(tmp_path, name):
    folder = Folder(tmp_path / name)
    folder.write("x", b"1")
    assert (folder.names(), folder.read("x"), folder.read("y")) == (["x"], b"1", None)
    folder.remove("x")
    assert not list((tmp_path / name).iterdir())
