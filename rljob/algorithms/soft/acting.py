from typing import NamedTuple

import optree
import torch
from torch import Tensor

from rljob.algorithms.base import Acting
from rljob.algorithms.noise import Noise
from rljob.algorithms.soft.network import SoftNetwork, SquashedGaussian
from rljob.connectors import Inputs, Outputs
from rljob.networks.encoding.flat import Flattener
from rljob.spaces import Tree


class Squashed(NamedTuple):
    actions: Flattener
    policy: SquashedGaussian

    def sample(self) -> Tree:
        return self.actions.nest(self.policy.sample()[0][None])

    def log_prob(self, action: Tree) -> Tensor:
        free, (mean, log_deviation) = self.actions.flatten(action).atanh(), self.policy
        return self.policy.sample((free - mean) / log_deviation.exp())[1]

    def probabilities(self) -> Tree:
        mean, log_deviation = (self.actions.nest(each[None]) for each in self.policy)
        return optree.tree_map(lambda m, d: {"mean": m, "deviation": d.exp()}, mean, log_deviation)


class SquashedActing(Acting):
    """Explores uniformly until the first update, and by sampling the policy after it."""

    network: SoftNetwork
    unused = ("critics",)
    _captured_settings = ()

    def act(self, inputs: Inputs, explore: bool) -> Outputs:
        network, correlation = self.network, self.settings.noise_correlation
        policy = network.policy(self._seen(inputs))
        if not (explore or correlation):
            return Outputs(network.actions.nest(policy.mode()[None]))
        in_training = correlation and self.positions is not None
        noise = Noise(
            inputs, torch.randn_like(policy.mean)[None], correlation if in_training else 0
        )
        uniform = torch.erf(noise.normal * 0.5**0.5)
        drawn = torch.where(network.trained, policy.sample(noise.normal)[0], uniform)
        outputs = Outputs(network.actions.nest(drawn if explore else policy.mode()[None]))
        return noise.carried_by(outputs) if correlation else outputs

    def distribution(self, inputs: Inputs) -> Squashed:
        return Squashed(self.network.actions, self.network.policy(self._seen(inputs)))

    def value(self, inputs: Inputs) -> Tensor:
        seen = self._seen(inputs)
        values: Tensor = self.network.critics.least(seen, self.network.policy(seen).mode())
        return values[None]

    def _seen(self, inputs: Inputs) -> Tree:
        return self.network.standardizer(optree.tree_map(lambda leaf: leaf[0], inputs.observation))
