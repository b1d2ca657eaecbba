from rljob.algorithms.actor_critic.network import ActorCritic
from rljob.algorithms.base import Acting
from rljob.connectors import Inputs, Outputs


class SampledActing(Acting):
    """Explores by sampling the policy, and records the sample's probability."""

    network: ActorCritic
    unused = ("value", "value_backbone", "critics")
    _captured_settings = ()

    def act(self, inputs: Inputs, explore: bool) -> Outputs:
        features, state = self.network.backbone(inputs)
        distribution = self.network.policy(features, inputs.action_mask)
        action = distribution.sample(self.draws) if explore else distribution.mode()
        extras = {"log_prob": distribution.log_prob(action)} if self.extras_are_read else {}
        return Outputs(action, state, extras)
