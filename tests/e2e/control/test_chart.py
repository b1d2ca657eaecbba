"""What Helm makes of the chart's values."""

import json
import shutil
import subprocess

import pytest
import yaml

from rljob_operator.settings import JobSettings
from tests.e2e.cluster import ROOT, run

CHART = ROOT / "helm/rljob"


@pytest.fixture
def render(tmp_path):
    def operator(values, *flags, chart=CHART):
        (tmp_path / "values").write_text(values)
        text = run("helm", "template", "a", chart, f"--values={tmp_path}/values", *flags)
        (deployment,) = (o for o in yaml.safe_load_all(text) if o and o["kind"] == "Deployment")
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        return {"image": container["image"]} | dict(a.split("=", 1) for a in container["args"])

    return operator


@pytest.mark.parametrize("tag", ["20261229", "1234567890123", "0", "7"])
def test_a_numeric_tag_keeps_its_digits(render, tag):
    for made in (
        render(f"image: {{tag: {tag}}}\ntrainerImage: {{tag: {tag}}}"),
        render("", f"--set=image.tag={tag},trainerImage.tag={tag}"),
    ):
        assert (made["image"], made["--trainer-image"]) == (
            f"rljob-operator:{tag}",
            f"rljob-trainer:{tag}",
        )


def test_a_tag_that_yaml_would_change_is_refused(tmp_path):
    (tmp_path / "values").write_text("image: {tag: 1.10}")
    command = ["helm", "template", CHART, f"--values={tmp_path}/values"]
    assert "tag" in subprocess.run(command, capture_output=True, text=True).stderr


def test_it_can_be_a_subchart(render, tmp_path):
    parent = tmp_path / "platform"
    shutil.copytree(CHART, parent / "charts/rljob")
    dependency = {"name": "rljob", "version": "*", "condition": "rljob.enabled"}
    chart = {"apiVersion": "v2", "name": "platform", "version": "1.0.0"}
    (parent / "Chart.yaml").write_text(json.dumps(chart | {"dependencies": [dependency]}))
    assert render("rljob: {enabled: true, image: {tag: x}}", chart=parent)["image"].endswith(":x")


@pytest.mark.parametrize(
    ("values", "flags", "expected"),
    [
        ("", [], {"kueue": True}),
        ("namespaces: [lab]", [], {}),
        ("jobs: {kueue: false, maxActors: 1000000}", [], {"maxActors": 10**6}),
        ("", ["--api-versions=security.openshift.io/v1"], {"kueue": True, "userId": "platform"}),
        (
            "jobs: {userId: 1000660000}",
            ["--api-versions=security.openshift.io/v1"],
            {"kueue": True, "userId": 1_000_660_000},
        ),
    ],
)
def test_the_operator_gets_the_values_for_jobs(render, values, flags, expected):
    given = JobSettings.model_validate_json(render(values, *flags)["--jobs"])
    assert given == JobSettings.model_validate(expected)
