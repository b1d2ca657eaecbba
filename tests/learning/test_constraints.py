import gymnasium as gym
import numpy as np
import pytest

from benchmarks.simulators.known import Offers
from rljob.algorithms.actor_critic.lagrangian import Multiplier
from rljob.data.unroll import COSTS
from rljob.spec.sections.constraints import Constraint
from rljob.storage import runs
from tests.algorithms.support import Feeder
from tests.learner.small import small
from tests.support import job, train

OFFERS = {"factory": "benchmarks.simulators.known:Offers"}
QUICK = {"unrollLength": 22, "batchSize": 176, "epochs": 4, "learningRate": 3e-3}


class Tolls(gym.Env):
    """A step's toll is also its reward, and episodes are of any length."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        toll = float(self.np_random.integers(1, 99))
        return 0, toll, toll < 20, False, {"toll": toll}


def limited(limit, steps, algorithm="ppo", **more):
    return {
        "algorithm": {algorithm: QUICK},
        "actors": {"envsPerActor": 16},
        "constraints": [{"metric": "sum(cost)", **limit}],
        "stop": {"envSteps": steps, **more},
    }


@pytest.mark.parametrize(
    ("algorithm", "workers"),
    [("ppo", False), *(pytest.param(a, True, marks=pytest.mark.long) for a in ("ppo", "appo"))],
)
def test_each_step_has_its_own_costs_in_the_unroll(algorithm, workers):
    constraints = [
        {"metric": "sum(toll)", "max": 5},
        {"metric": "mean(toll)", "min": 5},
        {"metric": "toll", "max": 5},
    ]
    spec = {"environment": {"factory": f"{__name__}:Tolls"}, "constraints": constraints}
    for unroll in Feeder(algorithm, count=6, actors={"workers": workers}, **spec).unrolls:
        tolls, valid = unroll.reward, unroll.valid[:-1]
        wanted = np.stack([tolls, 5 - tolls, (tolls - 5) * unroll.terminated], -1)
        np.testing.assert_equal(unroll.extras[COSTS][valid], wanted[valid])


def test_a_constraints_metric_is_reported_in_training_and_in_evaluation():
    evaluation = {"environment": {"infoMetrics": ["other"]}}
    spec = job(OFFERS, **limited({"max": 1}, 1), evaluation=evaluation).spec
    assert spec.info_metrics == ["sum(cost)"]
    assert spec.evaluation_environment.info_metrics == ["other", "sum(cost)"]
    assert spec.evaluation.explore
    assert type(spec).model_validate(spec.to_dict()) == spec


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize(("limit", "sign"), [("max", 1), ("min", -1)])
def test_a_multiplier_finds_the_price_at_any_scale_and_stays_at_zero_if_it_may(scale, limit, sign):
    for wanted, price in ((2.0, 8 / 1.96 - 1), (9.0, 0)):
        multiplier = Multiplier(Constraint(metric="a", **{limit: sign * wanted * scale}))
        found = 0
        for turn in range(1000):
            multiplier.observe(np.array([sign * scale * 8 / (1 + found * scale), np.nan]))
            # The critics' scales drift, and the price must not follow them.
            found = multiplier.next_price(usual=(1 + turn / 1000) / scale)
        assert found * scale == pytest.approx(price, abs=0.01)


@pytest.mark.long
@pytest.mark.parametrize("algorithm", ["ppo", "appo"])
def test_the_saved_policy_keeps_the_limit_and_earns_nearly_the_optimum(tmp_path, algorithm):
    result = train(tmp_path, OFFERS, **limited({"max": 2.5}, 50_000, algorithm))
    assert result.reason == "BudgetSpent"
    assert result.info["sum(cost)"].mean < 2.7
    assert result.mean_return > 0.8 * Offers.optimum(2.5)


@pytest.mark.parametrize(
    ("limit", "said"),
    [({"min": 11}, "below its limit 11"), ({"metric": "cots", "max": 1}, "a value for cots")],
)
def test_a_run_with_no_policy_that_keeps_the_limit_fails_and_says_so(tmp_path, limit, said):
    result = train(tmp_path, OFFERS, **limited(limit, 700, meanReturn=0))
    assert (result.phase, result.reason) == ("Failed", "ConstraintsBroken")
    assert said in result.message
    assert result.is_tested


def test_a_run_says_when_a_sum_may_be_misspelt(tmp_path):
    result = train(tmp_path, OFFERS, **limited({"metric": "sum(cots)", "max": 1}, 700))
    assert "sum(cots) was 0 in every episode" in result.message


def test_a_run_carries_on_with_its_multiplier_and_takes_a_new_constraint(tmp_path):
    first, second = {"metric": "sum(cost)", "max": 0.1}, {"metric": "mean(cost)", "min": 0}
    prices = []
    for steps, constraints in ((600, [first]), (660, [first, second])):
        train(tmp_path, **small("appo", steps, environment=OFFERS, constraints=constraints))
        prices.append((row := runs.ProgressReader(tmp_path).new_rows()[-1])["multiplier_1"])
    assert 0.2 < prices[0] < prices[1]
    assert row["multiplier_2"] == 0
