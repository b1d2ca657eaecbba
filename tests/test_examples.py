"""Every shipped manifest trains, if only for a moment."""

from pathlib import Path

import pytest

from rljob.envs.make import make_one
from rljob.spec import load_job
from rljob_cli.training import single_process

ROOT = Path(__file__).parents[1]
# DeepMind Lab's engine cannot be installed from a package. Its example has a test of its own.
# Gymnasium-Robotics needs an older MuJoCo than the tests have.
MANIFESTS = [
    path
    for pattern in ("examples/*", "examples/suite/*", "benchmarks/manifests/**/*")
    for path in sorted(ROOT.glob(f"{pattern}.yaml"))
    if path.stem not in ("deepmind_lab", "fetch-push")
]
BRIEF = "{episodes: 1, maxEpisodeSteps: 5}"
COSTLY = ("breakout-apex", "breakout-r2d2", "c", "uneven", "half-cheetah-xqc", "few-samples")


@pytest.mark.parametrize(
    "path",
    [pytest.param(p, marks=pytest.mark.long if p.stem in COSTLY else ()) for p in MANIFESTS],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_shipped_manifest_makes_an_update(tmp_path, monkeypatch, path):
    monkeypatch.syspath_prepend(path.parent)
    # MuJoCo writes a log into the current folder.
    monkeypatch.chdir(tmp_path)
    algorithm = load_job(path).spec.algorithm
    settings, where = algorithm.settings, f"algorithm.{algorithm.name}"
    unroll = settings.unroll_length or settings.usual_unroll_length
    length = getattr(settings, "sequence_length", unroll)
    overrides = ["actors={envsPerActor: 2}", f"evaluation={BRIEF}", f"{where}.batchSize={length}"]
    overrides.append("constraints=null")
    steps = 2 * length
    if hasattr(settings, "capacity"):
        steps = 2 * (length + getattr(settings, "burn_in", 0) + 2 * unroll)
        pace = "replayRatio" if hasattr(settings, "replay_ratio") else "updatesPerStep"
        overrides += [
            f"{where}.unrollLength={unroll}",
            f"{where}.capacity=1000",
            f"{where}.learningStarts={steps // 2}",
            f"{where}.{pace}=0.01",
        ]
    if hasattr(settings, "world_model"):
        overrides.append(f"{where}.worldModel.maxEpochs=1")
    job = load_job(path, [*overrides, f"stop={{envSteps: {steps}}}"])
    result = single_process.train(job, tmp_path)
    assert result.reason == "BudgetSpent", result.message
    assert result.updates


@pytest.mark.parametrize("name", ["inventory", "dispatch", "pricing"])
def test_a_business_tasks_target_is_the_return_of_its_rule_of_thumb(monkeypatch, name):
    monkeypatch.syspath_prepend(ROOT / "examples/suite")
    spec = load_job(ROOT / f"examples/suite/{name}.yaml").spec
    env, total = make_one(spec.environment), 0
    for seed in range(100):
        (seen, _), over = env.reset(seed=seed), False
        while not over:
            seen, reward, terminated, truncated, _ = env.step(env.rule_of_thumb(seen))
            total, over = total + reward, terminated or truncated
    assert total / 100 == pytest.approx(spec.stop.mean_return, rel=0.03)
