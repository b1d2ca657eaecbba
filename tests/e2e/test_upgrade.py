"""The chart, upgraded from the release while jobs train on the release's image."""

import os
import shutil
import subprocess

import lz4
import pytest

from tests.e2e import faults
from tests.e2e.cluster import (
    OPERATOR_IMAGE,
    RELEASE,
    ROOT,
    TRAINER_IMAGE,
    install,
    manifest,
    run,
)
from tests.e2e.nodes import finish_with_one_history

pytestmark = pytest.mark.long

COMMIT = "91b8f5c"
# The release's code over today's dependencies, which saves installing torch again.
DOCKERFILE = """
FROM {image}
USER 0
COPY . /src
RUN pip uninstall --yes rljob && \\
    printf '/src/%s\\n' . proto actor learner operator > $(python -c \\
    'import sysconfig; print(sysconfig.get_path("purelib"))')/release.pth
USER 65532:65532
"""
JOBS = {
    "impala": ("tasks:SlowCartPole-v0", {}),
    "apex": ("tasks:SlowCartPole-v0", {"learningStarts": 200, "capacity": 5000}),
}


@pytest.fixture
def released_chart(operator, tmp_path):
    if "RLJOB_BUILD" not in os.environ:
        pytest.skip("RLJOB_BUILD gives no way to build the release's images")
    source = tmp_path / "release"
    source.mkdir()
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
    # The one dependency of the release that today's images lack.
    shutil.copytree(lz4.__path__[0], source / "proto/lz4")
    for image in (OPERATOR_IMAGE, TRAINER_IMAGE):
        (source / "Dockerfile").write_text(DOCKERFILE.format(image=image))
        run(*os.environ["RLJOB_BUILD"].split(), f"{image.rpartition(':')[0]}:{COMMIT}", source)
    run("helm", "uninstall", RELEASE, f"--namespace={operator.name}", "--wait")
    run("kubectl", "delete", "crd", "rljobs.rljob.dev")
    tags = (f"{key}.tag={COMMIT}" for key in ("image", "trainerImage"))
    install(operator, *tags, chart=source / "helm/rljob")


def pods(namespace):
    return {
        (pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"])
        for pod in namespace.get("pods")["items"]
    }


def test_jobs_train_on_through_the_upgrade_and_restart_on_their_old_image(
    released_chart, namespace, operator, tmp_path
):
    namespace.add_code()
    for name, (environment, settings) in JOBS.items():
        job = manifest(
            name,
            code={"configMap": "code"},
            environment={"id": environment, "kwargs": {"step_seconds": 0.002}},
            algorithm={name: settings},
            stop={"envSteps": 10**9},
        )
        job["metadata"]["labels"] = {"app.kubernetes.io/instance": "lab"}
        namespace.apply(job)
    learners = {job: faults.updating(namespace, job)["pod"] for job in JOBS}
    before = pods(namespace)

    install(operator, flags=["--reuse-values"])
    for job in JOBS:
        steps = namespace.status(job)["progress"]["envSteps"]
        status = namespace.wait(job, lambda s, steps=steps: s["progress"]["envSteps"] > steps)
        assert (status["reason"], status["image"].endswith(COMMIT)) == ("Training", True)
    assert pods(namespace) == before
    assert not namespace.get("pvc", "--selector=app.kubernetes.io/instance")["items"]

    # The old image now reads a manifest, flags and an environment that the new operator wrote.
    for job in JOBS:
        actors = {"resources": {"requests": {"cpu": "10m"}}}
        namespace.patch(job, stop={"envSteps": 10**8}, actors=actors)
    for job in JOBS:
        faults.updating(namespace, job, but_not=learners[job])
    assert not pods(namespace) & before
    finish_with_one_history(namespace, JOBS, tmp_path)
    assert [namespace.status(job)["learner"]["crashes"] for job in JOBS] == [0, 0]
