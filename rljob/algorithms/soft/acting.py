import optree
import torch

from rljob.algorithms.base import Acting
from rljob.algorithms.noise import Noise
from rljob.algorithms.soft.network import SoftNetwork
from rljob.connectors import Inputs, Outputs


class SquashedActing(Acting):
    """Explores uniformly until the first update, and by sampling the policy after it."""

    network: SoftNetwork
    unused = ("critics",)
    _captured_settings = ()

    def act(self, inputs: Inputs, explore: bool) -> Outputs:
        network, correlation = self.network, self.settings.noise_correlation
        rows = optree.tree_map(lambda leaf: leaf[0], inputs.observation)
        policy = network.policy(network.standardizer(rows))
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
