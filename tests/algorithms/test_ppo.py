import numpy as np
import pytest
import torch

from rljob.algorithms.ppo import rollout_buffer
from rljob.data.unroll import join
from tests.algorithms.support import Feeder

JUMBLE = {"factory": "tests.learning.envs:Jumble"}
LSTM = {"torso": "impalaSmall", "core": {"type": "lstm", "size": 8}}
STACKED = {"agent": [{"name": "StackFrames", "parameters": {"frames": 3}}]}
KINDS = {
    "vectors": {},
    "stacked frames": {"connectors": STACKED},
    "every space": {"environment": JUMBLE, "model": {"torso": "impalaSmall"}},
    "every space, with a memory": {"environment": JUMBLE, "model": LSTM},
}


def a_round(learning, *unrolls, budget_spent=0.5):
    for unroll in unrolls:
        learning.add(unroll, 0)
    return list(iter(lambda: learning.update(budget_spent), None))


@pytest.mark.parametrize("at_once", [7, 40, 2**14])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("algorithm", "settings"), [("ppo", {"sequenceLength": 5}), ("appo", {"batchSize": 26})]
)
def test_an_epoch_shows_each_step_once_and_just_as_its_actor_saw_it(
    monkeypatch, algorithm, settings, kind, at_once
):
    monkeypatch.setattr(rollout_buffer, "_MOST_STEPS_AT_ONCE", at_once)
    feeder = Feeder(algorithm, settings | {"unrollLength": 13}, count=3, **KINDS[kind])
    learning, arrays = feeder.learning(), join(feeder.unrolls[1:])
    network = learning.network
    torch.nn.init.normal_(network.value.output.weight)
    learning.add(arrays, 0)
    (buffer, _), seen = learning.take_round(0), []

    for batch, steps in buffer.epochs(1):
        features, values = network.evaluate(batch.inputs)
        log_prob = network.policy(features, batch.inputs.action_mask).log_prob(batch.action)
        real, chosen = batch.value_weights > 0, batch.policy_weights > 0
        torch.testing.assert_close(log_prob[chosen], batch.log_prob[chosen])
        torch.testing.assert_close(values[real], batch.values[real])
        assert (int(real.sum()), float(batch.value_weights.sum())) == pytest.approx((steps, 1))
        if chosen.sum() > 1:
            moments = torch.std_mean(batch.advantages[chosen], correction=0)
            assert moments == pytest.approx((1, 0), abs=1e-4)
        seen += batch.targets[real].tolist()

    assert len(seen) == arrays.steps < arrays.terminated.size
    assert sorted(seen) == sorted(buffer.targets[buffer.valid].tolist())
    whole = network(arrays.to(learning.device).inputs())[1]
    torch.testing.assert_close(buffer.values, whole[:-1])


def test_a_round_makes_an_update_for_each_minibatch_of_each_epoch():
    feeder = Feeder("ppo", {"batchSize": 10, "epochs": 3}, count=2)
    steps = join(feeder.unrolls).steps
    first, *earlier, last = updates = a_round(feeder.learning(), *feeder.unrolls)
    assert len(updates) == 3 * -(-steps // 10)
    assert sum(update.trained_steps for update in updates) == 3 * steps
    assert first.metrics.keys() == last.metrics.keys()
    assert not any(update.metrics for update in earlier)
    assert 0 < float(last.metrics["approx_kl"]) < 0.01


def test_the_kl_stop_ends_a_round_before_the_step_that_would_go_further():
    def train(**settings):
        torch.manual_seed(0)
        feeder = Feeder("ppo", {"epochs": 50, "learningRate": 0.02, **settings}, count=1)
        updates = a_round(feeder.learning(), *feeder.unrolls)
        return len(updates), updates[-1].trained_steps, float(updates[-1].metrics["approx_kl"])

    (count, last_steps, divergence), free = train(targetKl=0.002), train()
    assert 1 < count < free[0] == 100
    assert last_steps == 0
    assert divergence <= 0.003 < free[2]


def test_the_round_that_spends_the_budget_still_has_a_learning_rate():
    feeder = Feeder("ppo", count=2)
    learning, resumed = feeder.learning(), feeder.learning()

    def movement(learning, unroll, budget_spent):
        before = learning.network.policy.outputs.weight.clone()
        a_round(learning, unroll, budget_spent=budget_spent)
        return (learning.network.policy.outputs.weight - before).abs().max()

    first = movement(learning, feeder.unrolls[0], 0.99)
    resumed.load_state_dict(learning.state_dict())
    assert 0 < movement(resumed, feeder.unrolls[1], 1) < first / 20


def test_a_round_with_no_step_of_the_policy_is_over_at_once():
    feeder = Feeder("ppo", count=1)
    learning, [unroll] = feeder.learning(), feeder.unrolls
    updates = a_round(learning, unroll._replace(valid=np.zeros_like(unroll.valid)))
    assert ([update.trained_steps for update in updates], learning.ready()) == ([0], False)


@pytest.mark.parametrize("algorithm", ["ppo", "impala"])
def test_the_first_deviation_is_a_setting_and_the_current_one_a_metric(algorithm):
    feeder = Feeder(algorithm, count=3, environment="Pendulum-v1", model={"initialDeviation": 0.1})
    assert join(feeder.unrolls).action.std() == pytest.approx(0.1, rel=0.25)
    last = a_round(feeder.learning(), *feeder.unrolls)[-1]
    assert float(last.metrics["action_deviation"]) == pytest.approx(0.1, rel=0.05)
