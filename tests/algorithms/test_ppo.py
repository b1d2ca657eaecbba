import numpy as np
import pytest
import torch

from rljob.algorithms.actor_critic import rollout_buffer
from rljob.data.unroll import join
from tests.algorithms.support import Feeder, an_epoch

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
    # The critic keeps its predictions when its scale moves, once it has a scale.
    network.value.batches.fill_(100)
    learning.add(arrays, 0)
    learning.begin_round(0)
    estimates, seen = learning.buffer._estimates, []

    for batch, steps in an_epoch(learning.buffer):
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
    assert sorted(seen) == sorted(estimates.targets[arrays.valid[:-1]].tolist())
    whole = network(arrays.to(learning.device).inputs())[1]
    torch.testing.assert_close(estimates.values, whole[:-1])


def test_a_round_makes_an_update_for_each_minibatch_of_each_epoch():
    feeder = Feeder("ppo", {"batchSize": 10, "epochs": 3}, count=2)
    steps = join(feeder.unrolls).steps
    first, *_, last = updates = a_round(feeder.learning(), *feeder.unrolls)
    assert len(updates) == 3 * -(-steps // 10)
    assert sum(update.trained_steps for update in updates) == 3 * steps
    assert first.metrics.keys() == last.metrics.keys()
    assert 0 < float(last.metrics["approx_kl"]) < 0.01


@pytest.mark.parametrize("core", ["none", "lstm"])
def test_the_kl_stop_ends_a_round_before_the_step_that_would_go_further(core):
    def train(most_updates, **settings):
        torch.manual_seed(0)
        settings |= {"epochs": 25, "learningRate": 0.02, "batchSize": 8}
        feeder = Feeder("ppo", settings, count=1, model={"core": {"type": core, "size": 4}})
        learning = feeder.learning(most_updates=most_updates)
        made = [each for each in a_round(learning, *feeder.unrolls) if each.trained_steps]
        divergence = float(made[-1].metrics["approx_kl"])
        return sum(each.updates for each in made), divergence, learning.network.state_dict()

    (count, divergence, weights), free = train(100, targetKl=0.002), train(100)
    assert 0 < count < free[0] == 100
    assert divergence <= 0.003 < free[1]
    singly = train(1, targetKl=0.002)
    torch.testing.assert_close((count, weights), singly[::2], atol=0, rtol=0)


@pytest.mark.parametrize("algorithm", ["ppo", "appo", "impala"])
def test_many_updates_in_one_call_are_those_of_one_call_each(algorithm):
    feeder, found = Feeder(algorithm, count=6), []
    for most_updates in (1, 5):
        torch.manual_seed(0)
        learning = feeder.learning(most_updates=most_updates)
        updates = a_round(learning, *feeder.unrolls)
        assert max(each.updates for each in updates) == most_updates
        counts = np.sum([(each.updates, each.trained_steps) for each in updates], 0)
        found.append((counts, learning.network.state_dict()))
    torch.testing.assert_close(*found, atol=0, rtol=0)


def test_a_round_that_is_larger_or_smaller_than_the_last_trains_on_its_own_steps():
    feeder = Feeder("ppo", count=7)
    learning, unrolls = feeder.learning(), iter(feeder.unrolls)
    for actors in (1, 4, 2):
        arrays = [next(unrolls) for _ in range(actors)]
        for unroll in arrays:
            learning.add(unroll, 0)
        learning.begin_round(0)
        batches = [batch for batch, _ in an_epoch(learning.buffer)]
        seen = torch.cat([batch.log_prob[batch.value_weights > 0] for batch in batches])
        whole = join(arrays)
        assert sorted(seen.tolist()) == sorted(whole.extras["log_prob"][whole.valid[:-1]].tolist())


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
