from torch import Tensor, nn

from rljob.connectors import Inputs
from rljob.errors import InputError
from rljob.networks import Backbone, NetworkSpec
from rljob.networks.distributions import ActionDistribution, action_head


class PolicyNetwork(nn.Module):
    """The same layers as the policy of PPO, which can so take them over."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = Backbone(spec)
        self.policy = action_head(self.backbone.size, spec.action_space, spec.model)

    def forward(self, inputs: Inputs) -> ActionDistribution:
        distribution: ActionDistribution = self.policy(self.backbone(inputs)[0], inputs.action_mask)
        return distribution

    def values(self, inputs: Inputs) -> tuple[Tensor, None]:
        """As an actor-critic's."""
        raise InputError("bc learns no value")
