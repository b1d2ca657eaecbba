import torch
from torch import Tensor

from rljob.algorithms.actor_critic.network import ActorCritic
from rljob.algorithms.base import Acting
from rljob.algorithms.noise import Noise
from rljob.connectors import Inputs, Outputs
from rljob.networks.distributions import ActionDistribution, normal_of


class SampledActing(Acting):
    """Explores by sampling the policy, and records the sample's probability."""

    network: ActorCritic
    unused = ("value", "value_backbone", "critics")
    _captured_settings = ()

    def act(self, inputs: Inputs, explore: bool) -> Outputs:
        if not (correlation := getattr(self.settings, "noise_correlation", None)):
            return self._act(inputs, explore, self.draws)
        if self.draws is None:
            shape = (*inputs.first.shape, self.network.policy.elements)
            fresh = torch.randn(shape, device=inputs.first.device)
        else:
            fresh = normal_of(self.draws)[None]
        noise = Noise(inputs, fresh, 0 if self.positions is None else correlation)
        return noise.carried_by(self._act(noise.inputs, explore, noise.uniform))

    def distribution(self, inputs: Inputs) -> ActionDistribution:
        features, _ = self.network.backbone(inputs)
        distribution: ActionDistribution = self.network.policy(features, inputs.action_mask)
        return distribution

    def value(self, inputs: Inputs) -> Tensor:
        return self.network.values(inputs)[0]

    def _act(self, inputs: Inputs, explore: bool, draws: Tensor | None) -> Outputs:
        features, state = self.network.backbone(inputs)
        distribution = self.network.policy(features, inputs.action_mask)
        action = distribution.sample(draws) if explore else distribution.mode()
        extras = {"log_prob": distribution.log_prob(action)} if self.extras_are_read else {}
        return Outputs(action, state, extras)
