import optree
import torch

from rljob.algorithms.base import Acting
from rljob.algorithms.sac.network import SoftActorCritic
from rljob.connectors import Inputs, Outputs


class SquashedActing(Acting):
    """Explores uniformly until the first update, and by sampling the policy after it."""

    network: SoftActorCritic
    unused = ("critics",)

    def act(self, inputs: Inputs, explore: bool) -> Outputs:
        network = self.network
        rows = optree.tree_map(lambda leaf: leaf[0], inputs.observation)
        policy = network.policy(network.standardizer(rows))
        if not explore:
            action = policy.mode()
        elif network.trained:
            action, _ = policy.sample()
        else:
            action = 2 * torch.rand_like(policy.mean) - 1
        return Outputs(network.actions.nest(action[None]))
