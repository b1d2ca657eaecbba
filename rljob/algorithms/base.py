"""An algorithm is a network, a way to act with it, and a way to train it."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol, SupportsFloat

import torch
from gymnasium import Space
from torch import Tensor, nn

from rljob._runtime.user_code.imports import import_subclass
from rljob.connectors import Inputs, Outputs
from rljob.data.unroll import Unroll
from rljob.errors import InputError
from rljob.networks import ModelDefaults, NetworkSpec
from rljob.replay import Replay
from rljob.spaces import Tree
from rljob.spec import algorithms as spec


class Update(NamedTuple):
    """What one call of `Learning.update` did: the steps that it trained on, and its metrics."""

    trained_steps: int
    """0 for a slice of other work, such as fitting a model, which is not counted as an update."""
    metrics: Mapping[str, SupportsFloat] = {}
    """Numbers or tensors of one element, by the names in `Learning.metrics`."""
    updates: int = 1
    """How many updates that was, if it made several at once."""


class Distribution(Protocol):
    """Over actions in the model's units."""

    def sample(self) -> Tree: ...

    def log_prob(self, action: Tree) -> Tensor: ...

    def probabilities(self) -> Tree:
        """Nested as an action is, in the forms that `Policy.probabilities` describes."""


class Acting(ABC):
    """Chooses actions: on actors, in evaluation, and in a saved policy."""

    positions: Tensor | None = None
    """[B], while exploring in a job: where each lane stands among all actors', from 0 to 1."""
    draws: Tensor | None = None
    """[B, elements of an action]: if set, the random numbers between 0 and 1 to sample with."""
    extras_are_read = True
    """If not, as in most saved policies, `act` may leave out `Outputs.extras`."""
    unused: ClassVar[tuple[str, ...]] = ()
    """The network's submodules that `act` never runs, such as critics. Actors are not sent them."""
    _captured_settings: ClassVar[tuple[str, ...] | None] = None
    """If a CUDA graph can stand for `act`, the settings whose values the graph would hold."""

    def __init__(self, network: Any, settings: Any) -> None:
        self.network, self.settings = network, settings

    @abstractmethod
    def act(self, inputs: Inputs, explore: bool) -> Outputs:
        """Takes and gives tensors [1, B, ...], and the state as [B, ...]. Gradients are off."""

    def distribution(self, inputs: Inputs) -> Distribution:
        """What `act` draws from when it explores. It serves a saved policy, as does `value`."""
        raise InputError(f"{type(self).__name__} does not give the probabilities of its actions")

    def value(self, inputs: Inputs) -> Tensor:
        """[1, B]: the discounted return that the network expects, in the units of its rewards."""
        raise InputError(f"{type(self).__name__} does not give a value")


def positions(lanes: int, rank: int = 0, actors: int = 1) -> Tensor:
    """Actors' lanes interleave, so each actor spans the whole range."""
    return (torch.arange(lanes) * actors + rank) / max(1, lanes * actors - 1)


class Learning(ABC):
    """Trains the network, on the learner."""

    metrics: ClassVar[tuple[str, ...]] = ()
    """The names in each `Update.metrics`, which become columns of `progress.csv`."""
    advice: ClassVar[Mapping[str, str]] = {}
    """What to try, by symptom: `entropy`, `critic`, `bounds`, `lag` or `evaluation`."""
    paced = True
    """Actors wait while updates are due. If not, their unrolls are added between updates."""
    synchronous: ClassVar[bool] = False
    """It trains in rounds: it gets one unroll from every actor, and any that was too late."""
    _takes_tensors: ClassVar[bool] = False
    """`add` also takes observations that are on its device already."""
    replay: Replay | None = None
    """Saved apart from the checkpoints, at a clean stop."""
    scheduled_settings: Collection[str] = ()
    """The names of the fields of `settings` that schedules or callbacks control."""

    def __init__(self, network: Any, settings: Any) -> None:
        self.network, self.settings = network, settings
        self.device = next(network.parameters()).device
        """Where the network is, and where batches must go."""

    @abstractmethod
    def add(self, unroll: Unroll, actor: Hashable) -> None:
        """Takes an unroll, as arrays. It continues the last one with the same `actor`, if any."""

    @abstractmethod
    def update(self, budget_spent: float) -> Update | None:
        """Makes one update, or returns None to wait for data. `budget_spent` runs from 0 to 1."""

    def add_logged(self, unroll: Unroll, stream: Hashable) -> None:
        """Takes an unroll of `spec.dataset`, before any actor's, if it has a `replay`."""
        self.add(unroll, stream)

    def change_settings(self, settings: Any) -> None:
        """Is called between updates, when a schedule or a callback has changed a value."""
        self.settings = settings

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        """The values in effect of those that it changes by itself, by their names in a manifest."""
        return {}

    def ready(self) -> bool:
        """False if `update` would wait. Several learners update only when all are ready."""
        return True

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint holds beside the network: that of each attribute which has one."""
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Takes what `state_dict` gave, when a run resumes."""
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])

    def _stateful(self) -> dict[str, Any]:
        return {
            name: part
            for name, part in vars(self).items()
            if hasattr(part, "load_state_dict") and part is not self.network
        }


class Algorithm(ABC):
    """Ties a network to the classes that act with it and train it.

    Every process builds one. `settings` has `unroll_length` and `batch_size`, both in env steps,
    and for a custom algorithm the `parameters` of the manifest.
    """

    acting: ClassVar[type[Acting]]
    """The class that chooses actions."""
    learning: ClassVar[type[Learning]]
    """The class that trains."""
    model_defaults: ClassVar[ModelDefaults] = ModelDefaults()
    """What fills in the parts of `spec.model` that a manifest leaves open."""
    replays: ClassVar[bool] = False
    """It keeps old observations, so `NormalizeObservations`, which drifts, is not a default."""
    central_critic: ClassVar[bool] = False
    """For `model.centralCritic`: only its critic reads the observation's part `~state`."""
    privileged_critic: ClassVar[bool] = False
    """For `model.criticOnly`: its policy is built from `NetworkSpec.for_policy`."""
    double_precision: ClassVar[bool] = False
    """Its network takes `float64` for a Box that `float32` would round, images aside."""
    _points: ClassVar[bool] = False
    """Its network can choose an entity, for `model.pointer`."""
    _critic_warmup_updates: ClassVar[int | None] = None
    """The default after `_adopt`. It is None if it cannot adopt a policy."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def make_network(self, spec: NetworkSpec) -> nn.Module:
        """Raises `rljob.InputError` for spaces that the algorithm cannot serve."""

    def check_actions(self, space: Space) -> None:  # noqa: B027
        """May raise `rljob.InputError`. Unlike a network's, this space has the real bounds."""

    def _adopt(self, network: Any, pretrained: Any) -> None:
        """Takes the policy of a network that `bc` or `iql` has trained with the same model."""
        network.backbone.load_state_dict(pretrained.backbone.state_dict())
        network.policy.load_state_dict(pretrained.policy.state_dict())

    def _portable_name(self, name: str) -> str:
        """What an actor-critic's network calls that part of this one."""
        return name

    def _portable(self, network: Any) -> dict[str, Tensor]:
        """Views of its weights by such names, for a policy that starts from another algorithm's."""
        return {self._portable_name(name): each for name, each in network.state_dict().items()}

    def _refuse_memory(self, spec: NetworkSpec, remedy: str) -> None:
        if spec.model.recurrent:
            cause = f"{type(self).__name__.lower()} learns from single steps"
            raise InputError(f"{cause}, so model.core must be none: {remedy}")

    def lanes_per_actor(self) -> int:
        """How many agents an actor steps at once, unless the manifest says."""
        return max(1, int(self.settings.batch_size // self.settings.unroll_length))

    def most_lanes(self, settings: Any) -> int | None:
        """How many lanes may feed a learner that has these settings. None if any number may."""
        return None


def load(chosen: spec.Algorithm) -> Algorithm:
    """A built-in algorithm is named after its field: `ppo` is the class `Ppo` of `ppo/`."""
    if chosen.custom:
        kind = import_subclass(chosen.custom.name, Algorithm, "rljob.algorithms.Algorithm")
    else:
        package = importlib.import_module(f"{__package__}.{chosen.name}")
        kind = getattr(package, name := chosen.name.capitalize())
        if chosen.users_class:
            kind = import_subclass(chosen.users_class, kind, f"{package.__name__}.{name}")
    algorithm: Algorithm = kind(chosen.settings)
    return algorithm
