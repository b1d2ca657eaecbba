"""How many copies of an environment are started, and where."""

import os

import numpy as np
import pytest

from rljob.envs.agents import agents_from_json
from rljob.envs.batched.base import Group
from rljob.errors import InputError
from rljob.rollout.starting import launcher
from rljob.rollout.starting.launcher import Host, Launcher
from rljob_actor import indices
from tests import support

MODULE = "tests.rollout.paced.simulators"


def events(log):
    return [line.split()[:3] for line in log.read_text().splitlines()]


def batch(world, count=2, first_index=0, **actors):
    spec = support.job(world, actors={"envsPerActor": count, **actors}).spec
    host = Host(lambda: range(first_index, first_index + 2))
    made = Launcher(spec, spec.simulator, host)
    try:
        [own] = agents_from_json(made.describe(lambda: count).agents).values()
        envs = made.batch({"p": Group(["agent"], *own)}, count, np.random.SeedSequence(0))
        envs.close()
    finally:
        made.close()
        host.nursery.close()
    return envs


def test_a_job_starts_each_index_once_for_training_evaluations_and_the_test(tmp_path):
    world = {"factory": f"{MODULE}:Clock", "kwargs": {"log": str(log := tmp_path / "log")}}
    spec = {"actors": {"replicas": 3, "envsPerActor": 2}, "evaluation": {"intervalEnvSteps": 100}}
    result = support.train(tmp_path / "run", world, stop={"envSteps": 400}, **spec)
    assert result.evaluation_return is not None
    expected = [[event, str(index)] for event in ("close", "start") for index in range(6)]
    assert sorted(each[:2] for each in events(log)) == expected


@pytest.mark.parametrize(("seconds", "is_paced"), [(0, False), (0.01, True)])
def test_steps_that_wait_get_workers_and_quick_ones_keep_their_first_copy(
    seconds, is_paced, tmp_path
):
    kwargs = {"log": str(log := tmp_path / "log"), "seconds": [seconds]}
    assert batch({"factory": f"{MODULE}:unnumbered", "kwargs": kwargs}).is_paced == is_paced
    here = [event for event, _, pid in events(log) if int(pid) == os.getpid()]
    assert here == (["start", "close"] if is_paced else ["start", "start", "close", "close"])


def test_workers_that_would_not_fit_in_memory_are_not_started(monkeypatch, caplog):
    monkeypatch.setattr(launcher.limits, "free_memory", lambda: 2**20)
    assert not batch({"factory": f"{MODULE}:Clock"}).is_paced
    assert "take turns" in caplog.text


def test_more_environments_than_indices_are_refused():
    with pytest.raises(InputError, match=r"set actors\.envsPerActor"):
        batch({"factory": f"{MODULE}:Clock"}, count=3, workers=False)


def test_an_index_in_kwargs_keeps_the_users_meaning(tmp_path):
    kwargs = {"log": str(log := tmp_path / "log"), "index": 7}
    batch({"factory": f"{MODULE}:Clock", "kwargs": kwargs}, first_index=2)
    assert {index for _, index, _ in events(log)} == {"7"}


def test_a_pod_waits_for_the_operator_to_give_it_indices(tmp_path, monkeypatch):
    (file := tmp_path / "indices").write_text("")
    monkeypatch.setenv("RLJOB_INDICES_FILE", str(file))
    assert indices.given(0, 4, lambda: file.write_text("8-11")) == range(8, 12)
