import sys

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import rljob
from rljob.policies import policy_files
from rljob.storage import snapshots
from rljob_cli.main import main
from tests.learner.small import small
from tests.support import train

SOME = {"snapshots": 3, "snapshotEnvSteps": 64}
EVALUATION = {"episodes": 1, "intervalEnvSteps": 64}


def trained(folder, steps, **more):
    train(folder, **small("ppo", steps, evaluation=EVALUATION, **{"checkpoint": SOME} | more))
    return rljob.Run(folder)


def weights(folder):
    return policy_files.load(folder)[1]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("snapshots") / "run", 864)


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(1, 10**9), min_size=1), st.integers(1, 10**4), st.integers(1, 12))
def test_thinning_never_leaves_more_than_was_asked_for(steps, interval, most):
    spacing = snapshots.spacing(max(steps), interval, most)
    assert len(snapshots.thinned(steps, spacing)) <= most
    assert spacing == interval or max(steps) // (spacing // 2) > most


def test_snapshots_are_spread_over_the_run_and_the_last_has_the_final_weights(run):
    assert run.snapshots == [256, 512, 768]
    notes = {at: policy_files.load(run.folder / f"snapshots/{at}")[2] for at in (512, "last")}
    assert 512 <= int(notes[512]["envSteps"]) < 512 + 64
    assert int(notes["last"]["updates"]) == run.result.updates


def test_a_snapshot_is_played_exported_and_started_from_as_the_saved_policy_is(
    run, tmp_path, monkeypatch, capsys
):
    def rljob_(*words):
        monkeypatch.setattr(sys, "argv", ["rljob", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, capsys.readouterr().err

    seen = np.ones(4, np.float32)
    assert len({run.policy_at(at).value(seen) for at in (256, "512", "last")}) == 3
    assert run.evaluate(2, at="last")["episodes"] == 2
    status, said = rljob_("eval", run.folder, "--at=2.56e2", "--episodes=1")
    assert (status, 256 <= int(said.split("step ")[1][:3]) < 256 + 64) == (0, True)
    status, said = rljob_("export", run.folder, "--at=300", f"--out={tmp_path}/a.onnx")
    assert (status, "only those at 256, 512, 768, last" in said) == (2, True)
    assert "with --at 256?" in rljob_("eval", run.folder / "snapshots/256")[1]

    start = run.folder / "snapshots/512"
    train(
        tmp_path / "next",
        **small("ppo", 1, {"learningRate": 1e-12}, checkpoint={"initFrom": str(start)}),
    )
    name = "default/network/policy.outputs.weight"
    np.testing.assert_allclose(
        weights(tmp_path / "next/policy")[name], weights(start)[name], atol=1e-7
    )


def test_a_resume_goes_on_with_them_and_removes_those_of_lost_training(tmp_path):
    run = trained(tmp_path / "run", 128)
    early = weights(run.folder / "snapshots/128")
    (run.folder / "snapshots/64").rename(run.folder / "snapshots/9000")
    (run.folder / "result.json").unlink()
    assert trained(tmp_path / "run", 448).snapshots == [128, 256, 384]
    np.testing.assert_equal(weights(run.folder / "snapshots/128"), early)


def test_without_snapshots_there_is_still_the_last(tmp_path):
    run = trained(tmp_path / "run", 128, checkpoint={"snapshots": 0})
    assert [each.name for each in (run.folder / "snapshots").iterdir()] == ["last"]
