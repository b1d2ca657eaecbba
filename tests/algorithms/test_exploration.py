import gymnasium as gym
import numpy as np
import pytest
import torch

import rljob
from rljob.algorithms.actor_critic.bonus import BONUS
from rljob.algorithms.streams import Carried
from rljob.storage import runs
from tests.algorithms.support import Feeder
from tests.learner.small import small
from tests.support import train

LSTM = {"model": {"hiddenSizes": [8], "core": {"type": "lstm", "size": 4}}}


class Still(gym.Env):
    """Nothing changes, so its actions are a policy's noise."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Box(-1, 1, (8,))

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, 1.0, False, self.steps == 20, {}


class Walk(Still):
    """It shows 0, 1, 2, 3, 3, 3, 3, whatever is done."""

    observation_space = gym.spaces.Discrete(4)

    def step(self, action):
        self.steps += 1
        return min(self.steps, 3), 1.0, False, self.steps == 6, {}


def joined(feeder, field):
    return np.concatenate([field(each) for each in feeder.unrolls])


@pytest.mark.parametrize(("algorithm", "spec"), [("ppo", {}), ("appo", LSTM), ("sac", {})])
def test_noise_is_correlated_within_an_episode_and_keeps_its_deviation(algorithm, spec):
    environment = {"factory": f"{__name__}:Still"}
    feeder = Feeder(algorithm, {"noiseCorrelation": 0.8}, 60, environment=environment, **spec)
    actions, first = joined(feeder, lambda u: u.action), joined(feeder, lambda u: u.first[:-1])
    # SAC's first actions are uniform.
    normal = (
        torch.erfinv(torch.from_numpy(actions)).numpy() * 2**0.5 if algorithm == "sac" else None
    )
    noise = actions / np.exp(-0.5) if normal is None else normal
    valid = joined(feeder, lambda u: u.valid[:-1])
    assert noise[valid].std() == pytest.approx(1, abs=0.05)
    assert noise[first].std() == pytest.approx(1, abs=0.1)
    assert (noise[1:] * noise[:-1])[valid[1:] & ~first[1:]].mean() == pytest.approx(0.8, abs=0.07)
    assert (noise[1:] * noise[:-1])[first[1:]].mean() == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(
    ("algorithm", "spec"),
    [
        ("impala", LSTM | {"actors": {"envsPerActor": 4, "inference": "central"}}),
        ("xqc", {"evaluation": {"episodes": 1, "intervalEnvSteps": 100}}),
    ],
)
def test_a_job_with_correlated_noise_saves_a_policy_without_it(tmp_path, algorithm, spec):
    result = train(tmp_path, **small(algorithm, 200, {"noiseCorrelation": 0.9}, **spec))
    assert result.reason == "BudgetSpent", result.message
    described = (tmp_path / "policy/policy.json").read_text()
    assert "noiseCorrelation" not in described
    assert ("RememberState" in described) == (algorithm == "impala")
    observation, _ = (env := rljob.make_env(tmp_path)).reset(seed=0)
    assert rljob.Policy.load(tmp_path / "policy").act(observation) in env.action_space


def test_the_bonus_falls_with_each_visit_and_starts_anew_with_each_episode():
    environment = {"factory": f"{__name__}:Walk"}
    feeder = Feeder("ppo", {"explorationBonus": 0.5}, 28, environment=environment)
    learning = feeder.learning()
    prepared = [learning.prepared(each, "actor") for each in feeder.unrolls]
    assert all((each.reward[each.valid[:-1]] == 1).all() for each in prepared)
    # An episode has 7 rows and an unroll 8, so episodes lie across unrolls in every way.
    bonuses = np.concatenate([each.extras[BONUS] for each in prepared])[112:, 0].reshape(-1, 7)
    assert (np.diff(bonuses[:, 2:6]) < 0).all()
    assert (bonuses[:, :2] > bonuses[:, 3:4]).all()
    np.testing.assert_allclose(bonuses - bonuses[-1], 0, atol=0.05)
    assert (bonuses[:, :6].mean(), bonuses[:, :6].std()) == pytest.approx((0, 0.5), abs=0.03)


@pytest.mark.parametrize("algorithm", ["ppo", "appo", "impala"])
def test_the_bonus_changes_what_is_learned_and_no_reported_return(tmp_path, algorithm):
    weights = []
    for bonus in (0, 5):
        spec = small(algorithm, 100, {"explorationBonus": bonus})
        result = train(
            tmp_path / str(bonus), **spec | {"environment": {"factory": f"{__name__}:Walk"}}
        )
        rows = runs.ProgressReader(tmp_path / str(bonus)).new_rows()
        assert result.mean_return == result.training_return == rows[-1]["mean_return"] == 6
        weights.append(rljob.Policy.load(tmp_path / str(bonus) / "policy").act(0))
    assert not np.array_equal(*weights)


def test_a_stream_that_has_long_been_silent_is_forgotten():
    carried = Carried()
    carried.keep("gone", 1)
    carried.keep("slow", 2)
    for count in range(30_000):
        stream = "fast" if count % 10_000 else "slow"
        carried.keep(stream, carried.take(stream) or 3)
    assert [carried.take(each) for each in ("gone", "slow", "fast")] == [None, 2, 3]
