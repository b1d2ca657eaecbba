import copy

import pytest
import torch
from torch import nn

from rljob.optim.optimizer import Optimizer
from rljob.storage import states


@pytest.mark.parametrize(
    ("kind", "own"), [("adam", "Adam"), ("rmsprop", "RMSprop"), ("centeredRmsprop", "RMSprop")]
)
def test_it_is_torchs_optimiser_with_clipping_also_across_a_checkpoint(kind, own):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Conv2d(4, 2, 3))
    theirs = copy.deepcopy(ours)
    # A checkpoint's tensors have another order in memory than these.
    ours.to(memory_format=torch.channels_last)
    wrapped = Optimizer(dict(ours.named_parameters()), kind, 0.5, {"1": 3})
    groups = [{"params": theirs[0].parameters()}, {"params": theirs[1].parameters(), "lr": 0.03}]
    centred = {"centered": True, "alpha": 0.95} if kind == "centeredRmsprop" else {}
    optimizer = getattr(torch.optim, own)(groups, lr=0.01, eps=1e-5, **centred)
    for scale in (10, 0.01, 3, 0.1):
        images = torch.randn(2, 3, 6, 6)
        norm = wrapped.step(scale * ours(images).square().mean(), 0.01)
        optimizer.zero_grad()
        (scale * theirs(images).square().mean()).backward()
        torch.testing.assert_close(norm, nn.utils.clip_grad_norm_(theirs.parameters(), 0.5))
        optimizer.step()
        saved, wrapped = (
            states.encode(wrapped.state_dict()),
            Optimizer(dict(ours.named_parameters()), kind, 0.5, {"1": 3}),
        )
        wrapped.load_state_dict(states.decode(saved))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=1e-3)

    assert ours[0].weight.is_contiguous(memory_format=torch.channels_last)


def test_a_step_that_is_called_off_changes_nothing():
    network = nn.Linear(3, 2)
    optimizer = Optimizer(dict(network.named_parameters()), "adam")
    before = copy.deepcopy([network.state_dict(), optimizer.state_dict()["moments"]])
    optimizer.step(network(torch.ones(3)).sum(), 0.1, go=torch.tensor(False))
    after = [network.state_dict(), optimizer.state_dict()["moments"]]
    torch.testing.assert_close(after, before, atol=0, rtol=0)


def test_the_moments_of_a_weight_with_no_gradient_never_become_denormal():
    optimizer = Optimizer(dict(nn.Linear(1, 1).named_parameters()), "adam")
    optimizer.apply(torch.full((2,), 1e-20), 0.1)
    [moment, *_] = (each["exp_avg"] for each in optimizer.state_dict()["moments"].values())
    assert moment > 0
    for _ in range(500):
        optimizer.apply(torch.zeros(2), 0.1)
        assert moment == 0 or moment >= torch.finfo().tiny


def test_with_betas_and_a_weight_decay_it_is_adamw():
    torch.manual_seed(0)
    theirs, own = copy.deepcopy(ours := nn.Linear(3, 2)), {"betas": (0.5, 0.8), "weight_decay": 0.3}
    wrapped = Optimizer(dict(ours.named_parameters()), "adam", **own)
    optimizer = torch.optim.AdamW(theirs.parameters(), 0.1, eps=1e-5, **own)
    for rows in torch.randn(5, 4, 3):
        wrapped.step(ours(rows).square().mean(), 0.1)
        optimizer.zero_grad()
        theirs(rows).square().mean().backward()
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
