from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rljob.algorithms import diagnostics
from rljob.algorithms.actor_critic.losses import squared_errors
from rljob.algorithms.estimators import generalized_advantages
from tests.algorithms.support import Feeder


@pytest.mark.parametrize("seed", range(20))
def test_advantages_are_the_weighted_means_of_each_episodes_n_step_advantages(seed):
    random = np.random.default_rng(seed)
    steps, discount, decay = int(random.integers(1, 30)), random.random(), random.random()
    values, rewards = random.normal(size=steps + 1), random.normal(size=steps)
    valid = np.append(random.random(steps) < 0.8, False)
    terminated = ~valid[1:] & (random.random(steps) < 0.5)

    def by_definition(start):
        end = start + int(np.argmin(valid[start:]))
        each = [
            sum(discount**k * rewards[start + k] for k in range(n))
            + discount**n * values[start + n] * (not terminated[start + n - 1])
            - values[start]
            for n in range(1, end - start + 1)
        ]
        # The longest takes the weight of all that would come after it.
        weights = [(1 - decay) * decay**n for n in range(len(each) - 1)]
        return np.dot(each, [*weights, 1 - sum(weights)]) if each else 0

    columns = (values, rewards, discount * ~terminated, valid[:-1])
    advantages = generalized_advantages(*(torch.tensor(c)[:, None] for c in columns), decay)
    np.testing.assert_allclose(advantages[:, 0], [*map(by_definition, range(steps))], atol=1e-9)


@pytest.mark.parametrize(
    ("value", "clip", "error", "slope"),
    [(0.5, None, 0.25, -1), (0.1, 0.2, 0.81, -1.8), (0.5, 0.2, 0.64, 0), (-0.5, 0.2, 2.25, -3)],
)
def test_a_clipped_value_gains_nothing_past_the_clip_and_is_still_pulled_back(
    value, clip, error, slope
):
    values = torch.tensor([value], requires_grad=True)
    loss = squared_errors(values, torch.ones(1), torch.zeros(1), clip and torch.tensor(clip))
    loss.sum().backward()
    assert (loss.item(), values.grad.item()) == pytest.approx((error, slope))


def test_the_approximate_kl_is_exact_over_all_actions_and_the_clip_fraction_counts_both_sides():
    before, after = torch.tensor([0.5, 0.3, 0.2]), torch.tensor([0.25, 0.33, 0.42])
    log_ratios = (after / before).log()
    exact = (before * -log_ratios).sum()
    assert diagnostics.approximate_kl(log_ratios, before) == pytest.approx(exact.item())
    assert diagnostics.clip_fraction(log_ratios, before, 0.2) == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("values", "targets", "explained"),
    [
        ([1, 2, 3, 9], [1, 2, 3, 0], 1),
        ([7, 7, 7, 9], [1, 2, 3, 0], 0),
        ([3, 2, 1, 9], [1, 2, 3, 0], -3),
        ([1, 2, 3, 9], [5, 5, 5, 0], 0),
    ],
)
def test_explained_variance_is_of_the_valid_steps(values, targets, explained):
    learning = Feeder("ppo", count=0).learning()
    valid, values, targets = (
        torch.tensor(each)[:, None] for each in ([True] * 3 + [False] * 2, values, targets)
    )
    steps = SimpleNamespace(valid=valid, reward=0 * values, terminated=0 * values)
    learning.take_stock(steps, values, targets, 3)
    assert learning.deferred["explained_variance"] == pytest.approx(explained)
