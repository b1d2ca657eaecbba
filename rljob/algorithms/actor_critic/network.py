import optree
from torch import Tensor, nn

from rljob.connectors import Inputs
from rljob.networks import Backbone, NetworkSpec
from rljob.networks.distributions import action_head
from rljob.networks.values import ValueHead


class ActorCritic(nn.Module):
    """`backbone` feeds the head `policy`, and also `value` unless there is a `value_backbone`."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = Backbone(own := spec.for_policy())
        is_privileged = bool(own.hidden)
        self.policy = action_head(self.backbone.size, spec.action_space, spec.model)
        # A small network learns more steadily when the two losses do not compete for it.
        small = spec.model.torso == "mlp" and not spec.model.recurrent
        # The true state leaves a critic nothing to remember.
        critic = spec.model.model_copy(update={"core": None}) if is_privileged else spec.model
        critic, is_apart = (
            critic.model_copy(update={"pointer": None}),
            small or is_privileged or spec.model.pointer,
        )
        self.value_backbone = Backbone(spec._replace(model=critic)) if is_apart else None
        rectified = critic.activation == "relu" and not critic.recurrent
        self.value = ValueHead((self.value_backbone or self.backbone).size, rectified)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """From T+1 rows, the policy's features [T, B, size] and the values [T+1, B]."""
        if self.value_backbone is None or self.backbone.core:
            features, values = self.evaluate(inputs)
            return features[:-1], values
        rows = optree.tree_map(lambda leaf: leaf[:-1], inputs.observation)
        features, _ = self.backbone(inputs._replace(observation=rows, first=inputs.first[:-1]))
        return features, self.values(inputs)[0]

    def evaluate(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The policy's features [T, B, size] and the values [T, B], of the same rows."""
        features, _ = self.backbone(inputs)
        own = features if self.value_backbone is None else self.value_backbone(inputs)[0]
        return features, self.value(own)

    def values(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        """The values [T, B], and the recurrent state after the last row."""
        features, state = (self.value_backbone or self.backbone)(inputs)
        if self.value_backbone and self.backbone.core:
            _, state = self.backbone(inputs)
        return self.value(features), state


def side_backbone(spec: NetworkSpec) -> Backbone:
    """One that sees the whole observation, and has neither a memory nor a pointer."""
    model = spec.model.model_copy(update={"core": None, "pointer": None})
    return Backbone(spec._replace(model=model))
