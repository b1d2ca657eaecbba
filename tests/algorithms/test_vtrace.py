import numpy as np
import pytest
import torch

from rljob.algorithms.actor_critic.losses import clipped_surrogate, policy_gradient
from rljob.algorithms.estimators import vtrace


def random_lane(random, steps):
    """Rows of one lane: an episode ends either way, and its last observation has its own row."""
    terminated, valid = np.zeros(steps, bool), np.ones(steps + 1, bool)
    valid[0] = random.random() < 0.8
    for t in range(steps):
        if valid[t] and random.random() < 0.25:
            valid[t + 1], terminated[t] = False, random.random() < 0.5
    return terminated, valid[:-1]


def by_definition(values, rewards, gamma, ratios, terminated, valid, rho_bar, c_bar, decay):
    """Equation 1 of the paper, summed over each row's own episode."""

    def target(s):
        total, weight = values[s], 1.0
        for t in range(s, len(rewards)):
            if not valid[t]:
                break
            after = 0.0 if terminated[t] else values[t + 1]
            total += weight * min(rho_bar, ratios[t]) * (rewards[t] + gamma * after - values[t])
            weight *= gamma * decay * min(c_bar, ratios[t])
        return total

    targets = np.array([target(s) for s in range(len(values))])
    return targets[:-1], rewards + gamma * ~terminated * targets[1:] - values[:-1]


@pytest.mark.parametrize("seed", range(40))
def test_vtrace_agrees_with_a_loop_over_its_definition(seed):
    random = np.random.default_rng(seed)
    steps, lanes = int(random.integers(1, 70)), 4
    gamma, decay = random.uniform(0.5, 1, 2)
    rho_bar, c_bar = random.uniform(0.5, 2, 2)
    values, rewards = random.normal(size=(steps + 1, lanes)), random.normal(size=(steps, lanes))
    ratios = np.exp(random.normal(size=(steps, lanes)))
    terminated, valid = np.stack([random_lane(random, steps) for _ in range(lanes)], axis=-1)

    arrays = (values, rewards, gamma * ~terminated, ratios, valid)
    result = vtrace(
        *map(torch.from_numpy, arrays), rho_clip=rho_bar, trace_clip=c_bar, trace_decay=decay
    )

    for lane in range(lanes):
        v, r, w, ends, acts = (
            each[:, lane] for each in (values, rewards, ratios, terminated, valid)
        )
        targets, advantages = by_definition(v, r, gamma, w, ends, acts, rho_bar, c_bar, decay)
        np.testing.assert_allclose(result.targets[:, lane], targets, atol=1e-9)
        np.testing.assert_allclose(result.advantages[acts, lane], advantages[acts], atol=1e-9)


def test_a_time_limit_bootstraps_from_the_last_observation_and_not_the_next_episode():
    values = torch.tensor([[1.0], [10.0], [1000.0], [1000.0]])
    valid = torch.tensor([[True], [False], [True]])
    ones = torch.ones(3, 1)
    result = vtrace(values, ones, 0.5 * ones, ones, valid)
    assert result.targets[0].item() == 1 + 0.5 * 10
    assert result.advantages[0].item() == 1 + 0.5 * 10 - 1


def gradient(loss, ratios):
    log_ratios = torch.tensor(ratios).log().requires_grad_()
    loss(log_ratios).sum().backward()
    return log_ratios.grad.tolist()


def test_the_policy_gradient_weighs_the_advantage_by_the_clipped_ratio():
    found = gradient(lambda logs: policy_gradient(logs, torch.full((2,), 3.0), 1.0), [0.5, 4.0])
    assert found == pytest.approx([-1.5, -3.0])


def test_appo_has_no_gradient_once_a_ratio_has_moved_far_enough_the_right_way():
    advantages = torch.tensor([1.0, 1.0, 1.0, -1.0, -1.0])
    found = gradient(
        lambda logs: clipped_surrogate(logs, advantages, 0.2), [1.1, 1.3, 0.5, 0.7, 2.0]
    )
    assert found == pytest.approx([-1.1, 0, -0.5, 0, 2.0])
