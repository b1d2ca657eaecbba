import subprocess
import sys
from pathlib import Path

import numpy as np
import optree
import pytest
import torch

from rljob import InputError
from rljob.policies import policy_files
from rljob.storage import replay_parts, runs, states
from rljob.storage.folders import Folder
from rljob_actor.inference.local import LocalInference
from rljob_learner.checkpoints import replay_files
from rljob_learner.lifecycle.run import Run
from rljob_learner.storage.checkpoint_files import FORMAT_VERSION, CheckpointFiles, freeze
from tests.learner.small import SETTINGS, small
from tests.support import train

EVERY = pytest.mark.parametrize("algorithm", SETTINGS)
REPLAYING = ("apex", "r2d2", "sac", "xqc", "ddppo")
FIXTURES = Path(__file__).parents[2] / "fixtures"


def latest(folder):
    return CheckpointFiles(Folder(folder / "checkpoints")).latest()


def files(folder):
    return sorted((folder / "checkpoints").glob("*.safetensors"))


def assert_same(first, second):
    optree.tree_map(np.testing.assert_array_equal, first, second)


@pytest.fixture
def begun(monkeypatch):
    """Each run that begins."""
    found, begin = [], Run.__init__
    monkeypatch.setattr(Run, "__init__", lambda run, *a: (begin(run, *a), found.append(run))[0])
    return found


def trained_parts(run):
    """Every tensor that the learner can reach, whether or not a checkpoint knows of it."""
    found, seen = {}, set()

    def visit(value, path):
        # They belong to unrolls that are being trained on, which no checkpoint holds.
        passing = ("/scan", "/_updates", "/buffer", "/deferred", "/_rate", "default/_recent")
        if path.endswith(passing):
            return
        if isinstance(value, torch.Tensor):
            found[path] = value.detach()
        elif isinstance(value, torch.optim.Optimizer):
            visit(value.state_dict()["state"], path)
        elif id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, dict | list | tuple):
                for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                    visit(item, f"{path}/{key}")
            elif isinstance(value, torch.nn.Module) or type(value).__module__.startswith(
                ("rljob.", "examples.")
            ):
                visit(dict(vars(value)) if hasattr(value, "__dict__") else None, path)
            kept.append(value)

    kept = []
    visit(run.trainer.learnings, "")
    return found


@EVERY
def test_a_resumed_run_has_every_tensor_counter_and_row_of_the_one_before(
    tmp_path, begun, algorithm
):
    first = train(tmp_path, **small(algorithm, 300))
    saved, rows = latest(tmp_path), runs.ProgressReader(tmp_path).new_rows()
    assert saved["training"]["updates"] == first.updates > 3

    again = train(tmp_path, **small(algorithm, 300))
    assert again.model_copy(update={"seconds": 0, "cost": None}) == first.model_copy(
        update={"seconds": 0, "cost": None}
    )
    assert again.seconds >= first.seconds
    assert_same(*map(trained_parts, begun))
    resaved = latest(tmp_path)
    assert resaved["training"].pop("seconds") >= saved["training"].pop("seconds")
    assert_same(*({k: s[k] for k in ("weights", "training", "scores")} for s in (saved, resaved)))

    further = train(tmp_path, **small(algorithm, 400))
    assert first.updates < further.updates < 2 * first.updates
    assert runs.ProgressReader(tmp_path).new_rows()[: len(rows)] == rows


@pytest.mark.parametrize("algorithm", REPLAYING)
@pytest.mark.parametrize("steps", [300, 1500])
def test_a_replay_comes_back_as_it_was_saved(tmp_path, begun, monkeypatch, algorithm, steps):
    monkeypatch.setattr(replay_files, "_PART_BYTES", 5000)
    restore, restored = replay_parts.restore, []

    def noted(replay, *rest):
        used = restore(replay, *rest)
        restored.append(
            optree.tree_map(np.copy, (replay.everything(), replay._tree.total, replay.env_steps))
        )
        return used

    monkeypatch.setattr(replay_parts, "restore", noted)
    rarely = {"replayRatio" if algorithm in REPLAYING[:2] else "updatesPerStep": 0.01}
    for budget in (steps, steps + 100):
        train(tmp_path, **small(algorithm, budget, rarely))
    replay = begun[0].trainer.learnings["default"].replay
    assert_same(restored, [(replay.everything(), replay._tree.total, replay.env_steps)])


@pytest.mark.parametrize(
    ("trouble", "words"),
    [("no time", "none was saved"), ("damage", "is damaged"), ("reshape", "another layout")],
)
def test_a_replay_that_cannot_come_back_is_refilled_before_the_next_update(
    tmp_path, monkeypatch, caplog, trouble, words
):
    with monkeypatch.context() as patch:
        if trouble == "no time":
            patch.setattr(replay_files.ReplaySaver, "finish", lambda *_: None)
        first = train(tmp_path, **small("sac", 320))
    if trouble == "damage":
        next(tmp_path.glob("checkpoints/replay-0-default/*.safetensors")).write_bytes(b"x")
    other = {"unrollLength": 4} if trouble == "reshape" else {}
    weights = latest(tmp_path)["weights"]
    refilling = train(tmp_path, **small("sac", 320 + 288, other))
    assert words in caplog.text
    assert refilling.updates == first.updates
    assert_same(latest(tmp_path)["weights"], weights)
    assert train(tmp_path, **small("sac", 320 + 352, other)).updates == first.updates + 3


def test_a_damaged_checkpoint_is_skipped_loudly_and_does_not_displace_a_whole_one(tmp_path, caplog):
    results = [train(tmp_path, **small("impala", steps)) for steps in (100, 200)]
    newest = files(tmp_path)[-1]
    content = bytearray(newest.read_bytes())
    content[len(content) // 2] ^= 1
    newest.write_bytes(content)
    again = train(tmp_path, **small("impala", 100, checkpoint={"keep": 3}))
    assert again.updates == results[0].updates < results[1].updates
    assert f"skipping the damaged checkpoint {newest}" in caplog.text
    # Those that were taken in one millisecond are kept together.
    assert len(files(tmp_path)) >= 4
    assert newest in files(tmp_path)[1:]
    assert max(row["updates"] for row in runs.ProgressReader(tmp_path).new_rows()) == again.updates


def test_a_run_never_starts_from_nothing_over_checkpoints_that_it_cannot_read(tmp_path):
    folder = CheckpointFiles(Folder(tmp_path))
    folder.write(states.encode({"formatVersion": FORMAT_VERSION + 1}), 0, 0, keep=1)
    with pytest.raises(InputError, match="upgrade rljob"):
        folder.latest()
    next(tmp_path.iterdir()).write_bytes(b"")
    with pytest.raises(InputError, match=r"every checkpoint in .* is damaged"):
        folder.latest()


def test_checkpoints_come_on_the_interval_and_only_the_newest_are_kept(tmp_path, monkeypatch):
    write, writes = CheckpointFiles.write, []
    monkeypatch.setattr(CheckpointFiles, "write", lambda *given: writes.append(write(*given)))
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / f"checkpoints/.0-0-{'0' * 32}.safetensors.partial").touch()
    (tmp_path / "checkpoints/notes.txt").touch()
    spec = small("impala", 1, checkpoint={"intervalSeconds": 0.1, "keep": 2}, stop={"seconds": 1})
    train(tmp_path, **spec)
    *kept, notes = sorted(path.name for path in (tmp_path / "checkpoints").iterdir())
    assert (len(kept), notes) == (2, "notes.txt")
    assert 3 <= len(writes) <= 23


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (
            small("impala", 1),
            small(
                "impala", 9, environment={"id": "CartPole-v1", "kwargs": {"max_episode_steps": 9}}
            ),
            "environment.kwargs.max_episode_steps is absent there and 9 here",
        ),
        (small("impala", 1), small("appo", 9), "algorithm is impala there and appo here"),
        (
            small("impala", 1),
            small("impala", 9, environment="Acrobot-v1"),
            "environment.id is CartPole-v1 there",
        ),
        (
            small("impala", 1),
            small("impala", 9, connectors={"agent": []}),
            "connectors.agent is [{'name': 'Norm",
        ),
        (
            small("impala", 1),
            small("impala", 9, {"optimizer": "rmsprop"}),
            "optimizer is adam there and rmsprop here",
        ),
        (small("ddppo", 1), small("ddppo", 9, {"worldModel": {}}), "size mismatch for rollout."),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_with_the_difference(
    tmp_path, before, after, words
):
    train(tmp_path, **before)
    # The refused attempt has a cost too, and is in the log.
    told = {tmp_path / name for name in ("result.json", "usage/0.json", "log.txt")}
    files = set(tmp_path.rglob("*.*")) - told
    kept = {path: path.read_bytes() for path in files}
    result = train(tmp_path, **after)
    assert result.reason == "InvalidJob"
    assert words in result.message
    assert {path: path.read_bytes() for path in kept} == kept


def test_a_learner_that_wakes_up_after_its_replacement_sets_nothing_back(tmp_path):
    folder = CheckpointFiles(Folder(tmp_path))
    for updates in (900, 5):
        folder.write(freeze({"updates": updates})(), updates, updates / 9, keep=1)
    assert folder.latest()["updates"] == 900


def test_a_replay_from_long_before_the_checkpoint_is_not_put_back(tmp_path, monkeypatch, caplog):
    rarely = {"replayRatio": 0.01}
    train(tmp_path, **small("apex", 100, rarely))
    monkeypatch.setattr(replay_files.ReplaySaver, "finish", lambda *_: None)
    train(tmp_path, **small("apex", 1300, rarely))
    assert not caplog.records
    train(tmp_path, **small("apex", 1400, rarely))
    assert "so old that" in caplog.text


def test_other_settings_may_change_and_apply_from_then_on(tmp_path):
    first = train(tmp_path, **small("apex", 300))
    second = train(tmp_path, **small("apex", 500, {"replayRatio": 8, "learningRate": 1e-9}))
    trained = second.trained_steps - first.trained_steps
    assert trained == pytest.approx(8 * (second.env_steps - first.env_steps), abs=32)


def test_resume_from_takes_everything_and_init_from_the_weights_alone(tmp_path):
    first = train(tmp_path / "first", **small("sac", 320))
    before = {path: path.read_bytes() for path in (tmp_path / "first").rglob("*.*")}
    source = str(tmp_path / "first")
    for steps in (384, 448):
        resumed = train(
            tmp_path / "resumed", **small("sac", steps, checkpoint={"resumeFrom": source})
        )
        assert resumed.updates == 1 + (steps - 64) // 10 > first.updates

    started = train(tmp_path / "started", **small("sac", 1, checkpoint={"initFrom": source}))
    assert (started.env_steps, started.updates) == (32, 0)
    assert_same(
        *(policy_files.load(tmp_path / name / "policy")[1] for name in ("first", "started"))
    )
    assert {path: path.read_bytes() for path in (tmp_path / "first").rglob("*.*")} == before


@pytest.mark.parametrize("field", ["initFrom", "resumeFrom"])
def test_an_origin_that_is_not_there_is_refused(tmp_path, field):
    result = train(tmp_path / "run", checkpoint={field: str(tmp_path / "typo")})
    assert (result.reason, "typo" in result.message) == ("InvalidJob", True)


def test_the_best_policy_outlives_a_checkpoint_that_is_older(tmp_path):
    judged = {"evaluation": {"episodes": 2, "intervalEnvSteps": 100}}
    train(tmp_path, **small("impala", 200, **judged))
    policy_specs, weights, _ = policy_files.load(tmp_path / "policy")
    notes = {"evaluatedPolicy": "default", "evaluatedReturn": "499.5"}
    policy_files.save(tmp_path / "policy", policy_specs, weights, notes)
    assert train(tmp_path, **small("impala", 600, **judged)).evaluation_return == 499.5
    assert_same(policy_files.load(tmp_path / "policy")[1], weights)


def test_actors_of_a_resumed_run_do_not_repeat_earlier_episodes(tmp_path, monkeypatch):
    seeds, begin = [], LocalInference.__init__
    monkeypatch.setattr(
        LocalInference,
        "__init__",
        lambda *arguments: seeds.append(arguments[4]) or begin(*arguments),
    )
    for steps in (50, 100, 150):
        train(tmp_path, **small("impala", steps))
    assert len(set(seeds)) == 3


@pytest.mark.slow
def test_kills_at_random_moments_always_leave_a_checkpoint_and_a_sigterm_loses_nothing():
    command = [sys.executable, "-m", "benchmarks", "kills", "--kills=2"]
    stopped, killed = subprocess.check_output(
        command, cwd=FIXTURES.parents[1], text=True
    ).splitlines()
    assert "lost at most 0 updates" in stopped
    assert killed.startswith("SIGKILL 2 times")
