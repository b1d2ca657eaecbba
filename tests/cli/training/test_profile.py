import itertools

import pytest

from rljob import InputError
from rljob.execution.compilation import Compilation
from rljob.spec import dump_job
from rljob_cli.training import profile
from tests.learner.small import small
from tests.support import job


def manifest(folder, algorithm="impala", **spec):
    (folder / "job.yaml").write_text(dump_job(job(**small(algorithm, 1, **spec))))
    return folder / "job.yaml"


def test_a_slow_simulator_is_timed_alone_and_needs_several_actors(tmp_path, capsys):
    sleepy = {"factory": "tests.simulators:Counted", "kwargs": {"sleep": 0.01}}
    file = manifest(tmp_path, environment=sleepy, actors={"workers": False})
    found = profile.measure(file, [], seconds=0)
    assert 50 < found.env_steps / found.actor["simulating"] <= 100
    assert found.actors_per_learner > 2
    profile.profile(file, [], seconds=0)
    assert "the bottleneck is the actors" in capsys.readouterr().out


def test_a_wait_for_the_compiler_is_not_timed(tmp_path, monkeypatch):
    act, turns = profile._Timed.act, itertools.count()

    def waiting(self):
        act(self)
        if next(turns) == 5:
            self.actors[0].stopwatch._totals["inferring"] += 1000
            monkeypatch.setattr(Compilation, "attempts", Compilation.attempts + 1)

    monkeypatch.setattr(profile._Timed, "act", waiting)
    file = manifest(tmp_path, learner={"compile": False})
    found = profile.measure(file, [], seconds=0.3)
    assert next(turns) > 5
    assert found.actor["inferring"] < 1000


def test_a_slow_learner_is_timed_alone_and_needs_one_actor(tmp_path):
    file = manifest(tmp_path, model={"torso": "tests.learner.telemetry.test_reports:Ponderous"})
    found = profile.measure(file, [], seconds=0)
    assert 1 < found.updates / found.learner["updating"] <= 2
    assert found.actors_per_learner < 1


def test_central_inference_counts_as_the_learners_work(tmp_path):
    found = profile.measure(manifest(tmp_path, actors={"inference": "central"}), [], seconds=0)
    assert found.learner["inferring"] > 0
    assert "inferring" not in found.actor


def test_a_replay_is_not_filled_to_its_threshold_first(tmp_path):
    changes = ["algorithm.apex.capacity=1e12", "algorithm.apex.learningStarts=1e11"]
    assert profile.measure(manifest(tmp_path, "apex"), changes, seconds=0).updates


def test_a_mistake_in_the_job_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="did you mean CartPole-v1"):
        profile.measure(manifest(tmp_path, environment="CartPol-v1"), [], seconds=0)


def test_each_environment_among_the_groups_is_timed(tmp_path, capsys):
    slow = {"name": "slow", "replicas": 3, "environment": {"kwargs": {"sleep": 0.001}}}
    actors = {"envsPerActor": 4, "groups": [{"name": "a"}, {"name": "b"}, slow]}
    file = manifest(tmp_path, environment={"factory": "tests.simulators:Counted"}, actors=actors)
    profile.profile(file, [], seconds=0)
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if line.startswith("In ")] == [
        "In the environment of a, b:",
        "In the environment of slow:",
    ]
    assert lines[-1].startswith("With these groups, the bottleneck is")
