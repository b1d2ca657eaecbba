import itertools

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from rljob import InputError
from rljob.algorithms.estimators import n_step_returns
from rljob.algorithms.qlearning.actions import JointActions
from rljob.algorithms.r2d2.losses import mixed_priority, rescale, unscale


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_n_step_returns_match_a_loop_wherever_an_episode_ends_and_however(n):
    random, steps = np.random.default_rng(n), n + 3
    lanes = list(itertools.product(range(steps + 1), [False, True]))
    rewards = random.normal(size=(steps, len(lanes)))
    valid, terminated = (
        np.ones((steps + 2, len(lanes)), bool),
        np.zeros((steps + 1, len(lanes)), bool),
    )
    for lane, (last_step, terminates) in enumerate(lanes):
        valid[last_step + 1, lane], terminated[last_step, lane] = False, terminates

    arrays = (rewards, terminated[:steps], valid[:steps])
    found = n_step_returns(*map(torch.from_numpy, arrays), 0.9, n)

    assert found.rewards.shape == (4, len(lanes))
    for t, lane in zip(*np.nonzero(valid[:4]), strict=True):
        total, row, weight = 0.0, t, 1.0
        while row < t + n and valid[row, lane]:
            total += weight * rewards[row, lane]
            weight *= 0.0 if terminated[row, lane] else 0.9
            row += 1
        assert [each[t, lane].item() for each in found] == pytest.approx([total, weight, row])


def test_rescaling_is_the_published_function():
    x = torch.tensor([-99.0, -3.0, 0.0, 0.25, 8.0], dtype=torch.float64)
    torch.testing.assert_close(rescale(x), x.sign() * ((x.abs() + 1).sqrt() - 1) + 0.001 * x)


def test_rescaling_inverts_in_single_precision_at_every_size():
    x = torch.logspace(-8, 4, 20_000)
    x = torch.cat([x, -x])
    assert ((unscale(rescale(x)) - x) / x).abs().max() < 1e-5


def test_a_sequences_priority_mixes_its_largest_and_its_mean_error_over_valid_steps():
    differences = torch.tensor([[1.0], [-3.0], [0.0]])
    valid = torch.tensor([[True], [True], [False]])
    assert mixed_priority(differences, valid, 0.9).item() == pytest.approx(0.9 * 3 + 0.1 * 2)


def test_joint_actions_number_every_combination_and_follow_the_mask():
    actions = JointActions(Dict(a=Discrete(3), b=MultiBinary(2), c=MultiDiscrete([2, 2])))
    indices = torch.arange(48)[None]
    every = actions.action(indices)
    assert actions.count == 48
    assert actions.index(every).equal(indices)
    allowed = actions.allowed(torch.tensor([1, 0, 1, 1, 1, 0, 1], dtype=torch.bool))
    assert allowed.equal(((every["a"] != 1) & (every["c"][..., 1] == 1))[0])


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        (Dict(a=Discrete(2), b=Box(0, 1)), "needs discrete actions"),
        (MultiBinary(20), "limit is 4096"),
    ],
)
def test_a_space_that_cannot_be_listed_is_refused(space, cause):
    with pytest.raises(InputError, match=cause):
        JointActions(space)
