import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rljob.networks import ActionHead, NetworkSpec
from rljob.networks.encoding.flat import Flattener
from rljob.networks.layers.dense import linear
from rljob.networks.layers.ensembles import Ensemble
from rljob.networks.standardizer import Standardizer
from rljob.networks.torsos import Torso
from rljob.spaces import Tree
from rljob.spec.sections.agents import Model

_LOG_DEVIATIONS = (-10.0, 2.0)
# log √(2π) of the Gaussian, and log 4 of the tanh's slope.
_LOG_CONSTANT = math.log(2 * math.pi) / 2 + math.log(4)
# Critics need a layer in which the action meets the observation.
_LEAST_CRITIC_SIZES = (256,)


class SquashedGaussian(NamedTuple):
    mean: Tensor
    log_deviation: Tensor

    @classmethod
    def of(cls, outputs: Tensor) -> "SquashedGaussian":
        mean, log_deviation = outputs.chunk(2, dim=-1)
        return cls(mean, log_deviation.clamp(*_LOG_DEVIATIONS))

    def mode(self) -> Tensor:
        return self.mean.tanh()

    def sample(self, noise: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Actions [N, A] and their log-densities [N], both differentiable."""
        noise = torch.randn_like(self.mean) if noise is None else noise
        free = torch.addcmul(self.mean, noise, self.log_deviation.exp())
        # 1 − tanh²u = 4 / (eᵘ + e⁻ᵘ)², whose logarithm stays exact where the tanh rounds to 1.
        terms = 2 * torch.logaddexp(free, -free) - self.log_deviation
        return free.tanh(), (terms - (noise.square() / 2 + _LOG_CONSTANT)).sum(-1)


class Policy(nn.Module):
    def __init__(self, spec: NetworkSpec, actions: int, temperature: float) -> None:
        super().__init__()
        self.torso = Torso(spec.model, spec.observation_space, spec.for_policy().hidden)
        self.outputs = linear(self.torso.size, 2 * actions, gain=0.01)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)))

    def forward(self, observation: Tree) -> SquashedGaussian:
        return SquashedGaussian.of(self.outputs(self.torso(observation)))


def encoder_of(spec: NetworkSpec) -> Torso:
    """A torso without its dense layers, which for vectors has no weights."""
    model = spec.model.model_copy(update={"hidden_sizes": []})
    return Torso(model, spec.observation_space, spec.hidden)


def value_ensemble(members: int, inputs: int, model: Model) -> Ensemble:
    sizes = [inputs, *(model.hidden_sizes or _LEAST_CRITIC_SIZES), 1]
    return Ensemble(members, sizes, torch.tanh if model.activation == "tanh" else torch.relu_)


class Critics(nn.Module):
    """Twins that share an encoder."""

    def __init__(self, spec: NetworkSpec, actions: int) -> None:
        super().__init__()
        self.encoder = encoder_of(spec)
        self.twins = value_ensemble(2, self.encoder.size + actions, spec.model)

    def forward(self, features: Tensor, actions: Tensor, frozen: bool = False) -> Tensor:
        """Q [2, N] from the encoder's features. If `frozen`, no gradient reaches the twins."""
        inputs = torch.cat([features, actions], dim=-1).expand(2, -1, -1)
        values: Tensor = self.twins(inputs, slice(None) if frozen else None)
        return values.squeeze(-1)

    def least(self, observation: Tree, actions: Tensor) -> Tensor:
        """The lower Q [N]."""
        values: Tensor = self(self.encoder(observation), actions)
        return values.amin(0)


class SoftNetwork(nn.Module):
    policy: Any
    critics: Any

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.observation_space = spec.observation_space
        self.actions = Flattener(spec.action_space)
        self.standardizer = Standardizer(spec)
        self.trained = nn.Buffer(torch.tensor(False))


class SoftActorCritic(SoftNetwork):
    """The policy and the critics take observations [N, ...] that the standardizer has seen to."""

    def __init__(self, spec: NetworkSpec, temperature: float) -> None:
        super().__init__(spec)
        self.policy: Policy = Policy(self.standardizer.spec, self.actions.size, temperature)
        self.critics: Critics = Critics(self.standardizer.spec, self.actions.size)

    @torch.no_grad()
    def adopt(self, torso: Torso, head: ActionHead) -> None:
        """Acts as they do, if the head's mean passes through a tanh."""
        outputs, log_deviations = self.policy.outputs, torch.cat(list(head.log_deviations))
        self.policy.torso.load_state_dict(torso.state_dict())
        outputs.weight.copy_(torch.cat([head.outputs.weight, 0 * head.outputs.weight]))
        outputs.bias.copy_(torch.cat([head.outputs.bias, log_deviations]))
        self.standardizer.switch_off()
        self.trained.fill_(True)
