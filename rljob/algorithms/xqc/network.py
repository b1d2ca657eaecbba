import math

import numpy as np
import torch
from torch import Tensor, nn

from rljob.algorithms.soft.network import SoftNetwork, SquashedGaussian, encoder_of
from rljob.connectors.running import Scaling
from rljob.networks import NetworkSpec
from rljob.networks.layers.normalized import NormalizedEnsemble
from rljob.networks.layers.running import RunningScale
from rljob.spaces import Tree
from rljob.spec import algorithms as spec

LARGEST_VALUE = 5.0
"""The atoms lie evenly between minus this and this."""


class Policy(nn.Module):
    def __init__(self, seen: NetworkSpec, actions: int, temperature: float) -> None:
        super().__init__()
        self.encoder = encoder_of(seen.for_policy())
        sizes = [self.encoder.size, *(seen.model.hidden_sizes or ()), 2 * actions]
        self.layers = NormalizedEnsemble(1, sizes)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)))

    def forward(self, observation: Tree, by_batch: bool = False) -> SquashedGaussian:
        return SquashedGaussian.of(self.layers(self.encoder(observation), by_batch)[0])


class Critics(nn.Module):
    """Twins that each give the logits of a distribution over `atoms`."""

    def __init__(self, seen: NetworkSpec, actions: int, settings: spec.Xqc) -> None:
        super().__init__()
        self.encoder = encoder_of(seen)
        sizes = [self.encoder.size + actions, *settings.critic_sizes, settings.atoms]
        self.twins = NormalizedEnsemble(2, sizes)
        self.atoms = nn.Buffer(
            torch.linspace(-1, 1, settings.atoms) * LARGEST_VALUE, persistent=False
        )
        self.returns = ReturnScale()

    def forward(
        self, features: Tensor, actions: Tensor, by_batch: bool = False, kept: slice = slice(None)
    ) -> Tensor:
        """Log-probabilities [2, kept rows, atoms], from the encoder's features."""
        logits: Tensor = self.twins(torch.cat([features, actions], -1), by_batch, kept)
        return logits.log_softmax(-1)

    def values(self, log_probs: Tensor) -> Tensor:
        return (log_probs.exp() * self.atoms).sum(-1)

    def least(self, observation: Tree, actions: Tensor) -> Tensor:
        """The lower Q [N], in the units of the rewards."""
        return self.values(self(self.encoder(observation), actions)).amin(0) * self.returns.scale()


class ReturnScale(nn.Module):
    """What rewards are divided by: the deviation of the returns, or more if they would not fit."""

    def __init__(self) -> None:
        super().__init__()
        self.moments = RunningScale((), Scaling(), any_scale=True)
        self.largest = nn.Buffer(torch.zeros(()))

    def observe(self, returns: np.ndarray) -> None:
        self.moments.observe(returns)
        self.largest.clamp_(min=float(np.abs(returns).max(initial=0)))

    def forward(self, rewards: Tensor) -> Tensor:
        """Hindsight may give rewards that are larger than any return so far."""
        self.largest.copy_(self.largest.maximum(rewards.abs().max()))
        return self.scale()

    def scale(self) -> Tensor:
        scale = self.moments.variance.sqrt().float().maximum(self.largest / LARGEST_VALUE)
        return torch.where(scale > 0, scale, 1)


class NormalizedActorCritic(SoftNetwork):
    def __init__(self, seen: NetworkSpec, settings: spec.Xqc) -> None:
        super().__init__(seen)
        self.policy = Policy(self.standardizer.spec, self.actions.size, settings.temperature)
        self.critics = Critics(self.standardizer.spec, self.actions.size, settings)
