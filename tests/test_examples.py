"""Every shipped manifest trains, if only for a moment."""

from pathlib import Path

import pytest

from rljob.spec import load_job
from rljob_cli.run import single_process

ROOT = Path(__file__).parents[1]
# DeepMind Lab's engine cannot be installed from a package. Its example has a test of its own.
MANIFESTS = [
    path
    for folder in ("examples", "benchmarks")
    for path in sorted((ROOT / folder).glob("*.yaml"))
    if path.stem != "deepmind_lab"
]


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: path.stem)
def test_a_shipped_manifest_makes_an_update(tmp_path, monkeypatch, path):
    monkeypatch.syspath_prepend(path.parent)
    # MuJoCo writes a log into the current folder.
    monkeypatch.chdir(tmp_path)
    algorithm = load_job(path).spec.algorithm
    settings, where = algorithm.settings, f"algorithm.{algorithm.name}"
    length = getattr(settings, "sequence_length", settings.unroll_length)
    overrides = ["actors={envsPerActor: 2}", "evaluation=null", f"{where}.batchSize={length}"]
    steps = 2 * length
    if hasattr(settings, "capacity"):
        steps = 2 * (length + getattr(settings, "burn_in", 0) + 2 * settings.unroll_length)
        pace = "replayRatio" if hasattr(settings, "replay_ratio") else "updatesPerStep"
        overrides += [
            f"{where}.capacity=1000",
            f"{where}.learningStarts={steps // 2}",
            f"{where}.{pace}=0.01",
        ]
    if hasattr(settings, "world_model"):
        overrides.append(f"{where}.worldModel.maxEpochs=1")
    job = load_job(path, [*overrides, f"stop={{envSteps: {steps}}}"])
    result = single_process.train(job, tmp_path, [], lambda: None)
    assert result.reason == "BudgetSpent", result.message
    assert result.updates
