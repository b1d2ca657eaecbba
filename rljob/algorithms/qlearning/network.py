import torch
from torch import Tensor, nn

from rljob.algorithms.qlearning.actions import JointActions
from rljob.connectors import Inputs
from rljob.networks import Backbone, NetworkSpec
from rljob.networks.layers.dense import linear
from rljob.networks.standardizer import Standardizer


class QNetwork(nn.Module):
    """If `duelling`, Q is a state's value plus each action's advantage (Wang et al. 2016)."""

    def __init__(self, spec: NetworkSpec, duelling: bool = True) -> None:
        super().__init__()
        self._duelling = duelling
        self.actions = JointActions(spec.action_space)
        self.standardizer = Standardizer(spec)
        self.backbone = Backbone(self.standardizer.spec)
        self._scores = self.actions.count if spec.model.pointer else 0
        size = self.backbone.size - self._scores
        hidden: list[nn.Module] = []
        if spec.model.recurrent:
            # An LSTM's outputs lie within ±1, so a layer after it carries the scale of the values.
            hidden = [linear(size, size, gain=2**0.5), nn.ReLU()]
        elif spec.model.torso == "mlp" and spec.model.hidden_sizes and spec.normalizes_q_features:
            # Otherwise values grow with the distance from familiar states, for better or worse.
            hidden = [nn.LayerNorm(size)]
        outputs = linear(size, 1 if self._scores else duelling + self.actions.count, gain=0.01)
        self.streams = nn.Sequential(*hidden, outputs)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        """Q-values [T, B, actions] and the state after the last row."""
        standard = inputs._replace(observation=self.standardizer(inputs.observation))
        features, state = self.backbone(standard)
        if self._scores:
            # A pointer's scores are advantages, whose mean is 0 already.
            features, advantages = features.split(
                [features.shape[-1] - self._scores, self._scores], -1
            )
            return self.streams(features) + advantages, state
        if not self._duelling:
            return self.streams(features), state
        value, advantages = self.streams(features).split([1, self.actions.count], dim=-1)
        return value + advantages - advantages.mean(-1, keepdim=True), state

    def greedy(self, scores: Tensor, mask: Tensor | None) -> Tensor:
        """The index of the allowed action with the highest score."""
        if mask is not None:
            scores = torch.where(self.actions.allowed(mask), scores, -torch.inf)
        return scores.argmax(-1)
