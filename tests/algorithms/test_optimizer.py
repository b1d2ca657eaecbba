import copy

import pytest
import torch
from torch import nn

from rljob.algorithms.optimizer import Optimizer
from rljob.networks import shapes
from rljob.storage import states


@pytest.mark.parametrize(("kind", "own"), [("adam", "Adam"), ("rmsprop", "RMSprop")])
def test_it_is_torchs_optimiser_with_clipping_also_across_a_checkpoint(kind, own):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Conv2d(4, 2, 3))
    theirs = copy.deepcopy(ours)
    # A checkpoint's tensors have another order in memory than these.
    ours.to(memory_format=torch.channels_last)
    wrapped = Optimizer(ours, kind, 0.5, {"1": 3})
    groups = [{"params": theirs[0].parameters()}, {"params": theirs[1].parameters(), "lr": 0.03}]
    optimizer = getattr(torch.optim, own)(groups, lr=0.01, eps=1e-5)
    for scale in (10, 0.01, 3, 0.1):
        images = torch.randn(2, 3, 6, 6)
        norm = wrapped.step(scale * ours(images).square().mean(), 0.01)
        optimizer.zero_grad()
        (scale * theirs(images).square().mean()).backward()
        torch.testing.assert_close(norm, nn.utils.clip_grad_norm_(theirs.parameters(), 0.5))
        optimizer.step()
        saved, wrapped = states.encode(wrapped.state_dict()), Optimizer(ours, kind, 0.5, {"1": 3})
        wrapped.load_state_dict(states.decode(saved))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("kind", ["adam", "rmsprop", "centeredRmsprop"])
def test_the_form_that_is_traced_takes_the_same_steps_also_with_no_rate_or_no_gradient(kind):
    torch.manual_seed(0)
    usual, inputs = nn.Linear(3, 2), torch.randn(5, 3) * torch.tensor([1, 1, 0])
    traced = copy.deepcopy(usual)
    first, second = (Optimizer(network, kind, 0.5) for network in (usual, traced))
    for rate in torch.tensor([0.1, 0, 0.03]):
        first.step(usual(inputs).square().mean(), rate)
        with shapes.tracing():
            second.step(traced(inputs).square().mean(), rate)
    torch.testing.assert_close(traced.state_dict(), usual.state_dict())
