"""A run with no learner around it, and no actor."""

import math

import pytest

from rljob.envs.agents import agents_of
from rljob.envs.make import make_one
from rljob_learner.actors.admission import Admission
from rljob_learner.actors.lobby import Lobby
from rljob_learner.distributed.group import Group
from rljob_learner.lifecycle import startup
from rljob_learner.lifecycle.run import Run
from rljob_learner.lifecycle.stopping import Interrupt
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.training.env_spec import EnvSpec
from tests.learner.parts import stopwatch
from tests.learner.small import small
from tests.support import job


def made(folder, **spec):
    wanted, group = job(**small("impala", 100, **spec)), Group()
    env = EnvSpec(agents_of(make_one(wanted.spec.environment)))
    start = startup.prepare(wanted, env, None, folder, group)
    return Run(start, folder, group, Lobby(Admission(start.job.spec), stopwatch()), lambda: False)


def begun(path, **spec):
    run = made(folder := RunFolder(path), **spec)
    run.begin(Interrupt(lambda: False))
    assert folder.await_checkpoint(math.inf)
    assert folder.await_results(lambda: False)
    return run


def test_nothing_is_written_until_it_begins(tmp_path):
    made(folder := RunFolder(tmp_path))
    assert (folder.writer.is_busy, folder.root.names()) == (False, [])
    begun(tmp_path)
    assert folder.root.names() == ["checkpoints", "job.yaml", "provenance.json"]


@pytest.mark.parametrize("name", ["first", "another"])
def test_trackers_carry_on_with_a_run_only_in_its_own_folder(tmp_path, name):
    first = begun(tmp_path / "first")
    resumed = begun(tmp_path / name, checkpoint={"resumeFrom": str(tmp_path / "first")})
    assert resumed.slots.state_dict() == {"restarts": 2}
    assert (resumed.tracking.state_dict() == first.tracking.state_dict()) == (name == "first")
