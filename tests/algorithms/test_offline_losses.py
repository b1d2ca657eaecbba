import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiBinary, Tuple

from rljob.algorithms.iql.losses import advantage_weights, expectile_loss
from rljob.networks import ActionHead
from rljob.optim.warmup import CriticWarmup


@pytest.mark.parametrize("seed", range(5))
def test_the_loss_is_least_where_the_weighted_errors_on_both_sides_balance(seed):
    dice = np.random.default_rng(seed)
    values, expectile = torch.tensor(dice.exponential(size=50)), dice.uniform(0.5, 0.95)
    grid = torch.linspace(0, 5, 5001)
    best = grid[expectile_loss(values - grid[:, None], expectile).mean(1).argmin()]
    above, below = (float(each.relu().mean()) for each in (values - best, best - values))
    assert expectile * above == pytest.approx((1 - expectile) * below, abs=1e-3)


def test_weights_grow_with_the_advantage_up_to_their_limit():
    weights = advantage_weights(torch.tensor([-1.0, 0, 1, 1e6]), np.log(2), 100)
    assert weights.tolist() == pytest.approx([0.5, 1, 2, 100])


def test_the_smoothed_log_probability_is_the_mean_over_noisy_actions():
    torch.manual_seed(0)
    count, smoothing = 200_000, 0.3
    head = ActionHead(1, Tuple([Discrete(4), MultiBinary(1), Box(-1, 1, (1,))]))
    torch.nn.init.normal_(head.outputs.bias)
    mask = torch.tensor([True, True, True, False]).expand(count, 4)
    policy = head(torch.zeros(count, 1), mask)
    action = (torch.ones(count).long(), torch.ones(count, 1).char(), torch.zeros(count, 1))
    noisy = (
        torch.where(torch.rand(count) < smoothing, torch.randint(3, (count,)), 1),
        (torch.rand(count, 1) > smoothing / 2).char(),
        smoothing * torch.randn(count, 1),
    )
    smoothed = policy.smoothed_log_prob(action, smoothing)[0].item()
    assert smoothed == pytest.approx(policy.log_prob(noisy).mean().item(), abs=0.01)


def test_the_policy_waits_and_then_its_rate_rises():
    warmup, factors = CriticWarmup(2, torch.device("cpu")), []
    for _ in range(5):
        warmup.count_update()
        factors.append(float(warmup.policy_factor))
    assert factors == [0, 0, 0.5, 1, 1]
