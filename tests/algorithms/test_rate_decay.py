import numpy as np
import pytest
import torch

from rljob.algorithms.actor_critic import rate_decay
from tests.algorithms.support import Feeder


def movements(algorithm, monkeypatch, outcomes, revision=1):
    """How far the policy moves on each unroll, given its reward and whether its episodes end."""
    monkeypatch.setattr(rate_decay, "_PATIENCE_STEPS", 32)
    torch.manual_seed(1)
    feeder = Feeder(algorithm, {"optimizer": "adam"}, count=len(outcomes))
    feeder.policy.network.revision = revision
    learning, moved = feeder.learning(), []
    weight = learning.network.policy.outputs.weight
    for unroll, (reward, ends) in zip(feeder.unrolls, outcomes, strict=True):
        unroll.previous_reward[:], unroll.terminated[:] = 0.1, False
        row, lane = np.argwhere(unroll.valid[:-1])[0]
        unroll.previous_reward[row + 1, lane], unroll.terminated[row, lane] = reward, ends
        before = weight.clone()
        learning.add(unroll, 0)
        while learning.update(0):
            pass
        moved.append((weight - before).abs().max().item())
    return np.array(moved) / moved[0]


ALIKE = [(0.1, False)] * 15


@pytest.mark.parametrize("news", [(0.2, False), (0.1, True)], ids=["reward", "termination"])
@pytest.mark.parametrize("algorithm", ["impala", "appo", "ppo"])
def test_the_policy_comes_to_rest_while_all_steps_are_alike_and_moves_when_one_differs(
    monkeypatch, algorithm, news
):
    *_, resting, woken = movements(algorithm, monkeypatch, [*ALIKE, news])
    assert resting < 0.01
    assert woken > 0.1


@pytest.mark.parametrize(("epochs", "factor"), [(1, 1 / 4), (4, 1 / 4), (8, 1 / 16)])
def test_appo_comes_to_rest_sooner_with_many_epochs(epochs, factor, monkeypatch):
    monkeypatch.setattr(rate_decay, "_PATIENCE_STEPS", 16)
    feeder = Feeder("appo", {"epochs": epochs}, count=1, environment="Pendulum-v1")
    learning, [unroll] = feeder.learning(), feeder.unrolls
    unroll.previous_reward[:] = 1
    learning.add(unroll, 0)
    learning.begin_round(0)
    assert learning._rate == pytest.approx(factor * learning.settings.learning_rate)


def test_a_run_of_the_first_release_keeps_its_learning_rate(monkeypatch):
    assert movements("impala", monkeypatch, ALIKE, revision=0)[-1] > 0.1
