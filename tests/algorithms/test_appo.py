import numpy as np
import pytest
import torch

from rljob.algorithms.actor_critic import learning as shared
from tests.algorithms.support import Feeder, an_epoch


def test_vtrace_runs_once_in_a_round_and_weighs_only_the_actors_lag(monkeypatch):
    """Later ratios are higher for the lucky steps, which would bias every value upwards."""
    seen, vtrace = [], shared.vtrace

    def spy(values, rewards, discounts, ratios, *rest, **settings):
        seen.append(ratios)
        return vtrace(values, rewards, discounts, ratios, *rest, **settings)

    monkeypatch.setattr(shared, "vtrace", spy)
    torch.manual_seed(0)
    feeder = Feeder("appo", {"batchSize": 16, "epochs": 3}, environment="Pendulum-v1")
    feeder.train(feeder.learning(), updates=12)
    fresh, lagging = ((ratios - 1).abs().max() for ratios in seen)
    assert fresh < 1e-5 < 1e-3 < lagging


def test_a_minibatch_mixes_the_steps_of_all_lanes():
    """On minibatches of whole lanes, LunarLander's return fell the longer it trained."""
    torch.manual_seed(0)
    feeder = Feeder("appo", {"unrollLength": 32}, count=1, environment="Pendulum-v1")
    learning, [unroll] = feeder.learning(), feeder.unrolls
    learning.add(unroll, 0)
    learning.begin_round(0)
    for batch, steps in an_epoch(learning.buffer):
        lanes = np.isin(unroll.extras["log_prob"], batch.log_prob).any(axis=0)
        assert (steps, lanes.tolist()) == (32, [True] * 4)


def test_lanes_that_fill_no_batch_wait_for_the_next_round():
    feeder = Feeder("appo", {"batchSize": 24, "epochs": 3}, count=3, environment="Pendulum-v1")
    learning, trained = feeder.learning(), []
    for unroll in feeder.unrolls:
        learning.add(unroll, 0)
        trained.append([each.trained_steps for each in iter(lambda: learning.update(0), None)])
    assert trained == [[24] * 3, [24] * 3, [24] * 6]


def test_a_stale_action_that_the_policy_has_given_up_teaches_the_critic_nothing():
    feeder = Feeder("appo", count=1, environment="Pendulum-v1")
    learning, [unroll] = feeder.learning(), feeder.unrolls
    unroll.extras["log_prob"][:, 0] += 30
    learning.add(unroll, 0)
    learning.begin_round(0)
    buffer = learning.buffer._estimates
    corrections = (buffer.targets - buffer.values).abs().amin(0)
    assert (buffer.targets - buffer.values)[:, 0].tolist() == pytest.approx([0] * 8, abs=1e-6)
    assert (corrections[1:] > 0.01).all()
