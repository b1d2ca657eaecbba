import pytest
import torch

from rljob.networks.values import ValueHead


def follow(head, targets):
    head.follow(targets.mean(), targets.var(correction=0))


@pytest.mark.parametrize("scale", [1e-2, 1.0, 1e3])
def test_following_new_targets_leaves_every_prediction_as_it_was(scale):
    torch.manual_seed(0)
    head, features = ValueHead(4), torch.randn(10, 4)
    follow(head, torch.randn(50))
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter)
    before = head(features)
    for _ in range(5):
        follow(head, scale * (3 + torch.randn(50)))
    torch.testing.assert_close(head(features), before, atol=1e-3, rtol=0)


def test_the_first_batches_give_the_moments_of_all_their_targets():
    torch.manual_seed(0)
    head, targets = ValueHead(4), torch.randn(3, 50) + torch.tensor([[100], [90], [120]])
    for batch in targets:
        follow(head, batch)
    torch.testing.assert_close(head.mean, targets.mean())
    torch.testing.assert_close(head.scale, targets.std(correction=0))


def test_constant_targets_leave_a_scale_to_divide_by():
    head = ValueHead(4)
    follow(head, torch.full((5,), 2.0))
    assert head.scale > 0
    assert head(torch.ones(1, 4)).item() == 2


@pytest.mark.parametrize("rewardless_batches", [0, 5])
@pytest.mark.parametrize("scale", [1e-2, 1e3])
def test_values_that_drift_one_way_do_not_switch_every_relu_on(scale, rewardless_batches):
    """As Pong's do, from 0 towards -2. With all its units on, a torso is linear."""

    def share_on(rectified):
        torch.manual_seed(0)
        torso, head = torch.nn.Linear(200, 64), ValueHead(64, rectified)
        optimizer = torch.optim.Adam([*torso.parameters(), *head.parameters()], 4e-4)
        for batch in range(100):
            features = torso(torch.rand(64, 200)).relu()
            values = head(features)
            rewards = -scale * (torch.rand(64) < 0.3) * (batch >= rewardless_batches)
            targets = rewards + 0.99 * values.detach()
            optimizer.zero_grad()
            ((values - targets) / head.scale).square().mean().backward()
            torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1)
            optimizer.step()
            follow(head, targets)
        return (features > 0).float().mean()

    assert share_on(rectified=True) < 0.6 < 0.75 < share_on(rectified=False)
