"""Each release's actor and learner, taken from git's history, with today's at the other end."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rljob.spec import dump_job
from tests.support import job

ROOT = Path(__file__).parents[2]
RELEASES = ["91b8f5c"]
FOLDERS = ("", "proto", "actor", "learner")
PONG = {
    "environment": "ALE/Pong-v5",
    "algorithm": {"impala": {"unrollLength": 4, "batchSize": 64}},
    "model": {"torso": "impalaSmall"},
    "evaluation": {"episodes": 1, "maxEpisodeSteps": 5},
    "stop": {"envSteps": 400},
}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy has no history")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


@pytest.mark.parametrize("inference", ["local", "central"])
@pytest.mark.parametrize("released", ["actor", "learner"])
def test_a_released_program_trains_with_todays(release, released, inference, tmp_path):
    wanted = job(**PONG, actors={"envsPerActor": 16, "inference": inference})
    (tmp_path / "job.yaml").write_text(dump_job(wanted))

    @contextlib.contextmanager
    def started(role, *arguments):
        code = release if role == released else ROOT
        env = os.environ | {"PYTHONPATH": os.pathsep.join(str(code / name) for name in FOLDERS)}
        command = [sys.executable, "-m", f"rljob_{role}", "--job=job.yaml", *arguments]
        with subprocess.Popen(command, cwd=tmp_path, env=env) as process:
            try:
                yield process
            finally:
                process.kill()

    with (
        started("learner", "--listen=unix:socket", "--out=run") as learner,
        started("actor", "--learner=unix:socket"),
    ):
        assert learner.wait(120) == 0
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert (result["updates"], result["meanReturn"]) == (7, 0)
