from torch import nn

from rljob.connectors import Inputs
from rljob.networks import ActionHead, Backbone, NetworkSpec
from rljob.networks.distributions import ActionDistribution


class PolicyNetwork(nn.Module):
    """The same layers as the policy of PPO, which can so take them over."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec, model = spec, spec.model
        self.backbone = Backbone(spec)
        self.policy = ActionHead(
            self.backbone.size, spec.action_space, model.initial_deviation, bool(model.tanh_mean)
        )

    def forward(self, inputs: Inputs) -> ActionDistribution:
        distribution: ActionDistribution = self.policy(self.backbone(inputs)[0], inputs.action_mask)
        return distribution
