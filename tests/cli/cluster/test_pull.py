"""Pulling from a bucket, which needs no cluster. `tests/e2e` pulls from claims."""

import uuid
from pathlib import Path

import fsspec
import pytest

from rljob.storage.folders import Folder
from tests.cli.cluster.support import manifest

OLD, NEW = "walk-20300101-000000-aaaaa", "walk-20300102-000000-00000"
PULLED = {"job.yaml": "new", "progress.csv": "a\n1\n", "policy/policy.json": "new"}


@pytest.fixture
def bucket():
    uri = f"memory://{uuid.uuid4().hex}"
    files = {
        OLD: {"job.yaml": "old", "result.json": "old", "policy/old.json": "old"},
        NEW: PULLED | {"progress.csv": "a\n1\n2", "policy/.a.partial": "", "checkpoints/1": ""},
        "walk-2-20300103-000000-bbbbb": {"job.yaml": "another job's"},
    }
    for run, contents in files.items():
        for name, text in contents.items():
            Folder(uri).write(f"{run}/{name}", text.encode())
    yield uri
    fsspec.filesystem("memory").rm(uri, recursive=True)


def tree(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_the_latest_run_comes_without_checkpoints_or_half_written_parts(rljob, bucket):
    status, _, err = rljob("pull", "walk", "--from", bucket)
    assert (status, tree("runs/walk")) == (0, PULLED)
    assert OLD in err
    assert "has not finished" in err


def test_a_job_that_exists_is_pulled_from_the_folder_in_its_status(rljob, server, bucket):
    job = manifest(uid="1") | {"status": {"runFolder": {"uri": f"{bucket}/{OLD}"}}}
    server.answer = lambda request: job
    assert rljob("pull", "walk").status == 0
    assert tree("runs/walk")["job.yaml"] == "old"


def test_only_force_replaces_a_run_and_it_keeps_none_of_it_and_all_else(rljob, bucket):
    rljob("pull", OLD, "--from", bucket, "--out", "out")
    Path("out/notes.txt").write_text("mine")
    before, pull = tree("out"), ("pull", "walk", "--from", bucket, "--out", "out")
    assert "--force" in rljob(*pull).refusal()
    assert tree("out") == before
    assert rljob(*pull, "--force").status == 0
    assert tree("out") == PULLED | {"notes.txt": "mine"}


def test_offline_wandb_runs_join_those_that_the_folder_has(rljob, bucket):
    mine, theirs = "wandb/offline-run-1/a.wandb", "wandb/offline-run-2/b.wandb"
    Folder("out").write(mine, b"mine")
    pull = ("pull", "walk", "--from", bucket, "--out", "out")
    assert rljob(*pull).status == 0
    for text in ("so far", "whole"):
        Folder(bucket).write(f"{NEW}/{theirs}", text.encode())
        assert rljob(*pull, "--force").status == 0
        assert tree("out") == PULLED | {mine: "mine", theirs: text}

    Path("out/wandb").rename("elsewhere")
    Path("out/wandb").symlink_to("../elsewhere")
    assert "is a link" in rljob(*pull, "--force").err


def test_links_in_the_target_are_replaced_and_not_followed(rljob, bucket):
    for folder in ("out", "outside"):
        Path(folder).mkdir()
    Path("outside/policy.json").write_text("mine")
    Path("out/policy").symlink_to("../outside")
    Path("out/job.yaml").symlink_to("../outside/absent")
    pull = ("pull", "walk", "--from", bucket, "--out", "out")
    assert "already has job.yaml, policy" in rljob(*pull).refusal()
    rljob(*pull, "--force")
    assert (tree("out"), tree("outside")) == (PULLED, {"policy.json": "mine"})


def test_a_name_in_a_listing_cannot_lead_out_of_the_target(rljob, bucket, monkeypatch):
    names = Folder.names
    monkeypatch.setattr(Folder, "names", lambda self: [*names(self), "../../../x", "/x", ".."])
    Folder(bucket).write(f"{NEW}/policy/../../../x", b"out")
    before = tree(".")
    rljob("pull", "walk", "--from", bucket, "--out", "out")
    assert tree(".") == before | {f"out/{name}": text for name, text in PULLED.items()}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run"], "holds no run of run"),
        (["../walk"], "is not the name of a job"),
        (["walk", "--out", "job.yaml"], "job.yaml is not a folder"),
    ],
)
def test_a_pull_that_is_refused_writes_nothing(rljob, bucket, arguments, words):
    assert words in rljob("pull", *arguments, "--from", bucket).refusal()
    assert [path.name for path in Path().iterdir()] == ["job.yaml"]
