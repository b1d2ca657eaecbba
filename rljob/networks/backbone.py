"""A torso and its optional memory, unrolled over time."""

from typing import NamedTuple

import optree
import torch
from gymnasium import Space
from torch import Tensor, nn

from rljob import spaces
from rljob.connectors import Inputs
from rljob.connectors.running import Scaling
from rljob.envs.games import extras
from rljob.networks.encoding.encoders import plain_encoder
from rljob.networks.layers import lstm
from rljob.networks.torsos import Torso
from rljob.spec.sections.agents import Model


class NetworkSpec(NamedTuple):
    """What a network is built from."""

    model: Model
    observation_space: Space
    """As the agent connectors leave it."""
    action_space: Space
    """In the model's units."""
    standardizes_tables: bool = True
    """As among the `conventions` of the policy's `PolicySpec`, as is `any_scale`."""
    any_scale: bool = True
    scaling: Scaling | None = None
    """What `NormalizeObservations` has left to the network, if anything."""
    hidden: tuple[str, ...] = ()
    """Keys of the observation that a `Backbone` takes and ignores."""
    normalizes_q_features: bool = True
    """As among the `conventions`."""

    def for_policy(self) -> "NetworkSpec":
        """With the parts hidden that only a critic may see."""
        state = [extras.STATE] * bool(self.model.central_critic)
        return self._replace(hidden=(*(self.model.critic_only or ()), *state))


class Backbone(nn.Module):
    """The network that `spec.model` describes, without an algorithm's outputs."""

    size: int
    """The number of features."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.torso = Torso(spec.model, spec.observation_space, spec.hidden)
        self.size, self.core = self.torso.size, None
        if spec.model.core and spec.model.recurrent:
            self.size = spec.model.core.size
            self.core = _Lstm(self.torso.size, self.size, spec.action_space)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        """Takes inputs [T, B, ...]. Gives features [T, B, size] and the state after the last."""
        rows = optree.tree_map(lambda leaf: leaf.flatten(0, 1), inputs.observation)
        features = torch.unflatten(self.torso(rows), 0, inputs.first.shape)
        return self.core(features, inputs) if self.core else (features, None)


class _Lstm(nn.Module):
    """Its state is [B, 2, size]: the output and the cell."""

    def __init__(self, features: int, size: int, action_space: Space) -> None:
        super().__init__()
        encoders = [plain_encoder(part) for part in spaces.parts(action_space)]
        self.action_encoders = nn.ModuleList(encoders)
        self._action_size = sum(encoder.size for encoder in encoders)
        self.cell = nn.LSTMCell(features + self._action_size + 1, size)
        nn.init.orthogonal_(self.cell.weight_ih)
        nn.init.orthogonal_(self.cell.weight_hh)
        nn.init.zeros_(self.cell.bias_hh)
        nn.init.zeros_(self.cell.bias_ih)
        # Forget gates start open, so that early gradients reach back in time.
        nn.init.ones_(self.cell.bias_ih[size : 2 * size])

    def forward(self, features: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor]:
        continues = (~inputs.first).unsqueeze(-1).to(features.dtype)
        rows = torch.cat([features, self._history(inputs) * continues], -1)
        state = inputs.state
        if state is None:
            state = features.new_zeros(features.shape[1], 2, self.cell.hidden_size)
        outputs, cell = lstm.unroll(self.cell, rows, inputs.first, state.unbind(1))
        return outputs, torch.stack([outputs[-1], cell], dim=1)

    def _history(self, inputs: Inputs) -> Tensor:
        """The previous action, and the reward squashed so that its scale does no harm."""
        reward = (inputs.reward.sign() * inputs.reward.abs().log1p()).unsqueeze(-1)
        if inputs.previous_action is None:
            return nn.functional.pad(reward, (self._action_size, 0))
        leaves = optree.tree_leaves(inputs.previous_action)
        actions = [
            encode(leaf.flatten(0, 1)).unflatten(0, inputs.first.shape)
            for encode, leaf in zip(self.action_encoders, leaves, strict=True)
        ]
        return torch.cat([*actions, reward], dim=-1)
