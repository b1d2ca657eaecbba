from torch import Tensor, nn

from rljob.connectors import Inputs
from rljob.networks import ActionHead, Backbone, NetworkSpec
from rljob.networks.values import ValueHead


class ActorCritic(nn.Module):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.backbone = Backbone(spec)
        self.policy = ActionHead(self.backbone.size, spec.action_space)
        # A small network learns more steadily when the two losses do not compete for it.
        small = spec.model.torso == "mlp" and not spec.model.recurrent
        self.value_backbone = Backbone(spec) if small else None
        rectified = spec.model.activation == "relu" and not spec.model.recurrent
        self.value = ValueHead(self.backbone.size, rectified)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The policy's features [T, B, size] and the values [T, B]."""
        features, _ = self.backbone(inputs)
        value_features = self.value_backbone(inputs)[0] if self.value_backbone else features
        return features, self.value(value_features)
