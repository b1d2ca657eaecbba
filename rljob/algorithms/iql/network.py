import optree
import torch
from torch import Tensor, nn

from rljob import spaces
from rljob.algorithms.offline.network import PolicyNetwork
from rljob.algorithms.soft.network import Critics, value_ensemble
from rljob.connectors import Inputs
from rljob.networks import NetworkSpec
from rljob.networks.encoding.encoders import plain_encoder
from rljob.spaces import Tree


class IqlCritics(Critics):
    """The twin Qs, and a V on the same encoder.

    IQL values only logged actions, so an action of any space can be an input.
    """

    def __init__(self, spec: NetworkSpec) -> None:
        encoders = [plain_encoder(part) for part in spaces.parts(spec.action_space)]
        super().__init__(spec, sum(encoder.size for encoder in encoders))
        self.action_encoders = nn.ModuleList(encoders)
        self.value = value_ensemble(1, self.encoder.size, spec.model)
        self.reward_scale = nn.Buffer(torch.zeros(()))

    def q(self, features: Tensor, action: Tree) -> Tensor:
        """[2, N]"""
        each = zip(self.action_encoders, optree.tree_leaves(action), strict=True)
        return self.forward(features, torch.cat([encode(leaf) for encode, leaf in each], dim=-1))

    def v(self, features: Tensor) -> Tensor:
        """[N]"""
        values: Tensor = self.value(features[None])
        return values[0, :, 0]


class IqlNetwork(PolicyNetwork):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        self.critics = IqlCritics(spec)

    def values(self, inputs: Inputs) -> tuple[Tensor, None]:
        rows, critics = optree.tree_map(lambda leaf: leaf[0], inputs.observation), self.critics
        return critics.v(critics.encoder(rows))[None] * critics.reward_scale, None
