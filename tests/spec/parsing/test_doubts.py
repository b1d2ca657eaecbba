import json

import pytest

from rljob.spec import dump_job, load_job
from rljob_cli.validate import validate
from tests.operator.builders import started
from tests.support import job

MANIFEST = dump_job(job())


def warnings_of(tmp_path, text, *overrides):
    (tmp_path / "job.yaml").write_text(text)
    found = []
    load_job(tmp_path / "job.yaml", overrides, found.append)
    return found


@pytest.mark.parametrize(
    "override",
    [
        "learner.resources={limits: {memory: 512m}}",
        "actors.resources={requests: {cpu: 500m, ephemeral-storage: 512m}}",
        "actors.template={spec: {volumes: [{name: a, emptyDir: {sizeLimit: 512m}}]}}",
    ],
)
def test_thousandths_of_a_byte_are_warned_of(tmp_path, override):
    [warning] = warnings_of(tmp_path, MANIFEST, override)
    assert "did you mean 512Mi?" in warning


def test_the_operator_warns_of_them_too():
    life = started(learner={"resources": {"limits": {"memory": "512m"}}})
    [message] = life.messages("DoubtfulSpec")
    assert "512Mi" in message


def test_a_key_given_twice_is_warned_of_and_the_last_counts(tmp_path):
    [warning] = warnings_of(tmp_path, f"{MANIFEST}  seed: 7\n")
    assert f"line {MANIFEST.count(chr(10)) + 1}: seed is given twice" in warning
    assert load_job(tmp_path / "job.yaml").spec.seed == 7
    as_json = json.dumps(job().to_dict()).replace('"seed": 0', '"seed": 0, "seed": 7')
    assert len(warnings_of(tmp_path, as_json)) == 1


def test_two_manifests_joined_without_a_separator_are_named_as_that(tmp_path, capsys):
    (tmp_path / "job.yaml").write_text(MANIFEST * 2)
    assert validate([tmp_path / "job.yaml"]) == 0
    assert "put a line with --- between two manifests" in capsys.readouterr().err


def test_a_key_that_overrides_a_merged_one_is_no_doubt(tmp_path):
    text = MANIFEST.replace("  seed: 0", "  <<: {seed: 1}\n  seed: 0")
    assert warnings_of(tmp_path, text) == []
