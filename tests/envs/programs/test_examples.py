"""The programs in `examples`, as their readers use them."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

from rljob._runtime.user_code import trust
from rljob.envs.agents import agents_of
from rljob.envs.make import make_one
from rljob.policies.planning import plan
from rljob.spec.sections.agents import Environment
from rljob_proto.messages import Credit
from tests import support
from tests.cli.cluster.support import invoke
from tests.envs.support import started

EXAMPLES = Path(__file__).parents[3] / "examples/programs"
QUICK = ("--single-process", "--set=learner.compile=false", "--set=actors.replicas=1")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"there is no {program}")


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "project"))
    if shutil.which("cc"):
        subprocess.run(["cc", "-O2", "-o", "cartpole", "cartpole.c", "-lm"], check=True)


@needs("cc")
def test_the_cartpole_in_c_moves_as_gymnasiums_does():
    ours, theirs = make_one(Environment(command=["./cartpole"])), gym.make("CartPole-v1")
    for seed in range(5):
        theirs.reset()
        theirs.unwrapped.state, ended = ours.reset(seed=seed)[0], False
        actions = np.random.default_rng(seed)
        while not ended:
            action = actions.integers(2)
            (seen, reward, ended, *_), expected = ours.step(action), theirs.step(action)
            assert (seen, reward, ended) == (pytest.approx(expected[0], abs=0.01), *expected[1:3])
    ours.close()


@needs("cc")
def test_programs_that_work_at_once_give_the_steps_of_those_that_take_turns():
    wrappers = [{"name": "gymnasium:Wrapper"}]
    at_once, in_turn = (started(3, command=["./cartpole"], wrappers=own) for own in ([], wrappers))
    assert type(at_once) is not type(in_turn)
    firsts = 0
    for actions in np.random.default_rng(0).integers(2, size=(100, 3)):
        ours, theirs = (envs.step({"p": actions})["p"] for envs in (at_once, in_turn))
        np.testing.assert_equal(ours[:5], theirs[:5])
        firsts += ours.first.sum()
    assert firsts > 3
    at_once.close()
    in_turn.close()


@needs("cc")
@pytest.mark.parametrize("workers", [False, True])
def test_a_killed_program_costs_only_its_own_episode(workers):
    actors = {"envsPerActor": 3, "workers": workers}
    job = support.job({"command": ["./cartpole"]}, actors=actors, connectors={"agent": []})
    with contextlib.closing(make_one(job.spec.environment)) as env:
        planned, policies = plan(job, agents_of(env))
    actor = support.sampler(planned.spec, policies, 3)

    def programs():
        return {each for each in psutil.Process().children() if each.name() == "cartpole"}

    actor.collect(Credit())
    (victim, *others), episodes = programs(), 0
    victim.kill()
    while len(programs() - {victim}) < 3 or episodes < 20:
        returns, lengths, _ = actor.collect(Credit()).episodes["default"].columns
        episodes += len(returns)
        np.testing.assert_array_equal(returns, lengths)
    assert set(others) < programs()
    actor._simulators.close()
    assert programs() == set()


@pytest.mark.slow
@needs("node")
def test_the_catch_in_javascript_is_learned(capsys):
    assert invoke(capsys, "run", "catch.yaml", *QUICK).status == 0
    assert json.loads(Path("runs/catch/result.json").read_text())["meanReturn"] >= 0.95


@needs("cc")
def test_a_strangers_run_starts_no_command_until_the_user_agrees(capsys, monkeypatch, tmp_path):
    Path("sim").write_text('#!/bin/sh\necho "$1" > started\nexec ./cartpole\n')
    Path("sim").chmod(0o755)
    own = ("--set=environment.command=[./sim, --password=made-up-4711]", "--set=stop={updates: 1}")
    trained = invoke(capsys, "run", "cartpole.yaml", *QUICK, *own, "--set=actors.envsPerActor=2")
    assert (trained.status, Path("started").read_text()) == (0, "--password=made-up-4711\n")
    run = Path("runs/cartpole-in-c").absolute()
    assert "made-up-4711" not in (run / "job.yaml").read_text()
    assert invoke(capsys, "eval", run).status == 0

    # The same words would start the program of another folder.
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "theirs"))
    Path("started").unlink()
    refusal = invoke(capsys, "eval", run).refusal()
    assert ("would run './sim'" in refusal, Path("started").exists()) == (True, False)
    trust.trust(refusal.split()[-1])
    assert (invoke(capsys, "eval", run).status, Path("started").exists()) == (0, True)
