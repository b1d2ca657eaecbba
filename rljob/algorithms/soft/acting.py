import optree
import torch

from rljob.algorithms.base import Acting
from rljob.algorithms.soft.network import SoftActorCritic
from rljob.connectors import Inputs, Outputs


class SquashedActing(Acting):
    """Explores uniformly until the first update, and by sampling the policy after it."""

    network: SoftActorCritic
    unused = ("critics",)
    _captured_settings = ()

    def act(self, inputs: Inputs, explore: bool) -> Outputs:
        network = self.network
        rows = optree.tree_map(lambda leaf: leaf[0], inputs.observation)
        policy = network.policy(network.standardizer(rows))
        if not explore:
            action = policy.mode()
        else:
            noise = torch.randn_like(policy.mean)
            uniform = torch.erf(noise * 0.5**0.5)
            action = torch.where(network.trained, policy.sample(noise)[0], uniform)
        return Outputs(network.actions.nest(action[None]))
