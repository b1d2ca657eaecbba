import numpy as np
import pytest
import torch

from rljob.algorithms.xqc.losses import projected
from rljob.algorithms.xqc.network import LARGEST_VALUE
from rljob.networks.layers.normalized import NormalizedEnsemble
from tests.algorithms.support import Feeder


@pytest.mark.parametrize("atoms", [2, 11, 101])
def test_a_projection_keeps_the_mass_and_the_mean_of_the_clipped_values(atoms):
    torch.manual_seed(atoms)
    probabilities, values = torch.randn(50, atoms).softmax(-1), 4 * torch.randn(50, atoms)
    support = torch.linspace(-5, 5, atoms)
    values[0] = support
    shared = projected(probabilities, values, 5)
    assert shared.min() >= -1e-7
    torch.testing.assert_close(shared.sum(-1), torch.ones(50))
    torch.testing.assert_close(shared @ support, (probabilities * values.clamp(-5, 5)).sum(-1))
    torch.testing.assert_close(shared[0], probabilities[0])


def test_the_layers_are_torchs_batch_normalisation_in_both_modes():
    torch.manual_seed(0)
    layers, rows = NormalizedEnsemble(2, [3, 4, 2]), 3 * torch.randn(500, 3) + 1
    norms = [torch.nn.BatchNorm1d(size, eps=1e-3, momentum=0.01) for size in (3, 4)]
    first, last = (weight[1] for weight in layers.weights)
    for by_batch in (True, True, False):
        hidden = norms[0].train(by_batch)(rows) @ first
        wanted = norms[1].train(by_batch)(hidden).relu() @ last
        torch.testing.assert_close(layers(rows, by_batch)[1], wanted, atol=1e-3, rtol=1e-3)


def test_every_units_weights_have_length_one_after_training():
    feeder = Feeder("xqc")
    weights, _ = feeder.train(feeder.learning())
    trained = {name: each for name, each in weights.items() if ".weights." in name}
    assert len(trained) == 4
    for name, each in trained.items():
        assert not torch.equal(each, feeder.policy.network.state_dict()[name])
        torch.testing.assert_close(each.norm(dim=1), torch.ones_like(each[:, 0]))


@pytest.mark.parametrize("at_once", [1, 4, 100])
def test_the_policy_trains_at_every_third_update_however_they_are_grouped(at_once):
    feeder = Feeder("xqc", {"policyDelay": 3})
    learning = feeder.learning(most_updates=at_once)
    for unroll in feeder.unrolls[:8]:
        learning.add(unroll, 0)
        while learning.update(0):
            pass
    [moments, *_] = learning.policy_optimizer.state_dict()["moments"].values()
    assert moments["step"] == learning.rate_limiter.updates // 3 > 3


@pytest.mark.parametrize("reward", [1e-9, -1, 1e9])
def test_values_that_bootstrap_past_time_limits_fit_the_atoms_at_any_scale(reward):
    feeder = Feeder("xqc", {"discount": 0.99}, count=60)
    learning = feeder.learning()
    for unroll in feeder.unrolls:
        learning.add(
            unroll._replace(previous_reward=np.full_like(unroll.previous_reward, reward)), 0
        )
    value = 100 * abs(reward) / learning.network.critics.returns(torch.tensor([reward]))
    assert 0.5 * LARGEST_VALUE < value < 1.01 * LARGEST_VALUE
