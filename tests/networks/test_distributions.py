import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from torch.distributions import Bernoulli, Categorical, Normal

from rljob.networks import ActionHead

SPACE = Dict(
    a=Discrete(4), b=Tuple([Box(-1, 1, (2, 1)), MultiBinary(2), MultiDiscrete([[2], [3]])])
)
MASK = torch.tensor([0, 1, 0, 1, 1, 1, 1, 1, 0], dtype=torch.bool)


@pytest.fixture
def head():
    torch.manual_seed(0)
    head = ActionHead(5, SPACE)
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return head


def references(head, features, mask):
    """One distribution for each of `columns`."""
    first, mean, switches, others = head.outputs(features).split([4, 2, 2, 5], dim=-1)
    logits = torch.cat([first, others], dim=-1)
    if mask is not None:
        logits = logits.masked_fill(~mask, -torch.inf)
    choices = [Categorical(logits=each[..., None, :]) for each in logits.split([4, 2, 3], dim=-1)]
    return [*choices, Bernoulli(logits=switches), Normal(mean, head.log_deviations[0].exp())]


def columns(action):
    box, switches, choices = action["b"]
    return [action["a"][..., None], *choices.unbind(-2), switches.float(), box.squeeze(-1)]


@pytest.mark.parametrize("mask", [None, MASK])
def test_log_probability_entropy_and_mode_agree_with_torch(head, mask):
    features = torch.randn(3, 6, 5)
    ours, theirs = head(features, mask), references(head, features, mask)
    action = ours.sample()

    pairs = zip(theirs, columns(action), strict=True)
    torch.testing.assert_close(ours.log_prob(action), sum(d.log_prob(v).sum(-1) for d, v in pairs))
    torch.testing.assert_close(ours.entropy(), sum(d.entropy().sum(-1) for d in theirs))
    torch.testing.assert_close(columns(ours.mode()), [d.mode for d in theirs])


@pytest.mark.parametrize("mask", [None, MASK])
def test_samples_come_as_often_as_their_probabilities_say(head, mask):
    features, count = torch.randn(5), 50_000
    *choices, switches, box = references(head, features, mask)
    *chosen, switched, boxed = columns(head(features.expand(count, 5), mask).sample())

    for reference, values in zip(choices, chosen, strict=True):
        wanted = reference.probs[0]
        frequencies = values.ravel().bincount(minlength=len(wanted)) / count
        torch.testing.assert_close(frequencies, wanted, atol=0.01, rtol=0)
        assert not frequencies[wanted == 0].any()
    torch.testing.assert_close(switched.mean(0), switches.probs, atol=0.01, rtol=0)
    standard = (boxed - box.mean) / box.stddev
    torch.testing.assert_close(standard.mean(0), torch.zeros(2), atol=0.02, rtol=0)
    torch.testing.assert_close(standard.T.cov(), torch.eye(2), atol=0.03, rtol=0)


def test_forbidden_choices_leave_gradients_finite(head):
    distribution = head(100 * torch.randn(8, 5), MASK)
    (distribution.entropy() + distribution.log_prob(distribution.sample())).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in head.parameters())
    assert not head.outputs.bias.grad[[0, 2, -1]].any()
