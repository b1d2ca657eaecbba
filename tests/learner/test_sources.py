"""The loop with sources other than actors under credit."""

import numpy as np
import pytest

from rljob import Policy
from rljob.connectors import below
from rljob.envs.agents import agents_of
from rljob.envs.make import make_one
from rljob.rollout.episodes import Episodes
from rljob_learner.evaluation import tester
from rljob_learner.learner import Learner
from rljob_learner.sources.base import EnvSpec, Experience, Source
from rljob_learner.storage.run_folder import RunFolder
from tests.algorithms.support import Feeder
from tests.learner.small import small
from tests.support import job, next_unroll, sampler

NO_EPISODES = {"default": Episodes.join([], 0)}


@pytest.fixture(autouse=True)
def _no_wait_for_actors(monkeypatch):
    monkeypatch.setattr(tester, "_PATIENCE_SECONDS", 0)


class Known(Source):
    def __init__(self, learner):
        self.learner, learner.source = learner, self

    def env_spec(self):
        return EnvSpec(agents_of(make_one(self.learner.job.spec.environment)))


class Logged(Known):
    def next(self, wait):
        return [Experience({"default": self.unrolls.pop(0)}, "log", 0, {}, NO_EPISODES)]


def test_a_run_trains_on_logged_unrolls_with_no_actor(tmp_path):
    learner = Learner(job(**small("sac", 320)), RunFolder(tmp_path))
    Logged(learner).unrolls = Feeder("sac").unrolls
    result = learner.train(lambda: False)
    assert (result.reason, result.env_steps, result.updates) == ("BudgetSpent", 320, 26)
    assert Policy.load(tmp_path / "policy").act(np.zeros(3)).shape == (1,)


class Synchronous(Known):
    """Collects only when it is asked, with the weights that were published last."""

    sampler = None

    def next(self, wait):
        run = self.learner.run
        if self.sampler is None:
            self.sampler, self.stale = sampler(run.spec, run.trainer.policies, envs=4), []
        self.sampler.inference.load(weights := run.publisher.latest.weights.result())
        trained = below(run.trainer.policies["default"].weights(), "network").items()
        self.stale += [n for n, a in trained if (a != weights[f"default/network/{n}"]).any()]
        unrolls = {"default": next_unroll(self.sampler)}
        return [Experience(unrolls, 0, run.publisher.latest.version, {}, NO_EPISODES)]


def test_a_synchronous_source_always_collects_with_the_newest_weights(tmp_path):
    wanted = job(**small("appo", 500, learner={"maxWeightsAge": 1}))
    source = Synchronous(Learner(wanted, RunFolder(tmp_path)))
    result = source.learner.train(lambda: False)
    assert (result.reason, source.stale) == ("BudgetSpent", [])
    assert result.trained_steps == 2 * result.env_steps > 0
