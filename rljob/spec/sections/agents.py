"""The parts of a manifest that describe the task and the policies that act in it."""

from itertools import takewhile
from typing import Annotated, Any, Literal

from pydantic import Field

from rljob.spec.sections.base import IMPORT_PATH, ImportPath, Name, ObjectName, Section, form
from rljob.spec.sections.rules import at_most_one_of, exactly_one_of, has, may_refer, require

PolicyName = Annotated[
    str,
    Field(max_length=63),
    form(
        "[A-Za-z0-9][A-Za-z0-9_-]*", "letters, digits, '_' and '-', starting with a letter or digit"
    ),
]
_TORSOS = ("auto", "mlp", "nature", "impalaSmall", "impalaLarge", "minatar")
Torso = Annotated[
    str,
    Field(max_length=256),
    form("|".join((*_TORSOS, IMPORT_PATH)), f"{', '.join(_TORSOS)} or module:Class", _TORSOS),
]
Command = Annotated[
    list[Annotated[str, Field(max_length=4096)]], Field(min_length=1, max_length=256)
]
Address = Annotated[
    str,
    Field(max_length=512),
    form(r"[^\s/]+:[0-9]{1,5}", "HOST:PORT, as in localhost:10000"),
]
_SOURCES = ("id", "factory", "command", "address")


# Pydantic's mypy plugin adds a `**kwargs` to each constructor, which a field of that name hits.
class Wrapper(Section):  # type: ignore[no-redef]
    name: ImportPath
    """`module:Class` or `module:function`, called with the environment and `kwargs`."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments of the wrapper."""


class Environment(Section):  # type: ignore[no-redef]
    """A simulator."""

    id: Name | None = None
    """A Gymnasium id. `my_module:MyEnv-v0` imports the module first."""
    factory: ImportPath | None = None
    """`module:function` that returns a Gymnasium, PettingZoo or dm_env environment.

    With a parameter `num_envs`, it may return a Gymnasium vector environment. A parameter `index`
    gets a number that no other environment of the job has at the time.
    """
    command: Command | None = None
    """A program and its arguments, started once for each environment. No shell reads them."""
    address: Address | None = None
    """`HOST:PORT` of a dm_env_rpc server, in which a world is created for each environment."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments of the environment. `${env:NAME}` in a text is that variable's value."""
    secret_name: ObjectName | None = None
    """A Secret whose keys become variables of the actors and the learner. Cluster only."""
    wrappers: list[Wrapper] = Field(default_factory=list, max_length=32)
    """Wrappers around each environment, innermost first."""
    info_metrics: list[Name] = Field(default_factory=list, max_length=32)
    """Keys of `info` to report, at an episode's end or as `sum(KEY)` or `mean(KEY)` over it."""
    vectorization: Literal["auto", "plain"] = "auto"
    """`auto` takes the environment's own vector form if it has one. `plain` never does."""
    max_entities: int | None = Field(None, ge=1, le=16_384)
    """The most entities in a `Sequence` or nodes in a `Graph`, also for the saved policy.

    It is 128 unless set. A graph may have four times as many edges.
    """
    late_rewards: bool | None = None
    """In a parallel game, a step earns rewards until its agent acts again or the game ends.

    Unless set, it is switched on as soon as an agent leaves a game that goes on.
    """

    rules = (exactly_one_of(*_SOURCES),)

    @property
    def name(self) -> str:
        # The program and its script, without an option, which may be long or private.
        words = takewhile(lambda word: not word.startswith("-"), (self.command or [])[:2])
        return self.id or self.factory or self.address or " ".join(words) or "the command"

    @property
    def may_take_index(self) -> bool:
        """Only its signature tells whether a factory does."""
        words = (*(self.command or ()), self.address or "")
        return bool(self.factory) or any("{index}" in word for word in words)

    def with_late_rewards(self, needed: bool) -> "Environment":
        switches = needed and self.late_rewards is None
        return self.model_copy(update={"late_rewards": True}) if switches else self


class EnvironmentChanges(Section):  # type: ignore[no-redef]
    """Takes the place of the same fields of `spec.environment`, except that `kwargs` are merged."""

    id: Name | None = None
    """A Gymnasium id, of an environment with the same spaces."""
    factory: ImportPath | None = None
    """`module:function` that returns such an environment."""
    command: Command | None = None
    """A program that simulates such an environment, and its arguments."""
    address: Address | None = None
    """`HOST:PORT` of a dm_env_rpc server that has such an environment."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments of the environment, merged key by key at every depth."""
    wrappers: list[Wrapper] | None = Field(None, max_length=32)
    """Wrappers around each environment, innermost first."""
    info_metrics: list[Name] | None = Field(None, max_length=32)
    """Keys of `info` to report."""
    vectorization: Literal["auto", "plain"] | None = None
    """Whether to take the environment's own vector form."""

    rules = (at_most_one_of(*_SOURCES),)

    def over(self, environment: Environment) -> Environment:
        changes = {name: value for name, value in self if value is not None}
        if not changes.keys().isdisjoint(_SOURCES):
            changes |= {name: getattr(self, name) for name in _SOURCES}
        changes["kwargs"] = _merged(environment.kwargs, self.kwargs)
        return environment.model_copy(update=changes)


def _merged(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}


class Core(Section):
    """The memory between the torso and the outputs. Without it, only R2D2 has one."""

    type: Literal["none", "lstm"] = "none"
    """An `lstm` is also fed the previous action and reward."""
    size: int = Field(256, ge=1, le=16_384)
    """Units of the LSTM."""


class Model(Section):  # type: ignore[no-redef]
    """The network."""

    torso: Torso = "auto"
    """`auto`, `mlp`, `nature`, `impalaSmall`, `impalaLarge`, `minatar`, or `module:Class`."""
    hidden_sizes: list[Annotated[int, Field(ge=1, le=65_536)]] | None = Field(None, max_length=32)
    """Dense layers after the torso's parts are joined. The default follows torso and algorithm."""
    activation: Literal["tanh", "relu"] | None = None
    """Of those dense layers. The default follows the torso and the algorithm."""
    layer_norm: bool | None = None
    """Normalise the dense layer of each image network before its ReLU. It is off unless set."""
    initial_deviation: float | None = Field(None, ge=1e-6, le=100)
    """The noise that PPO, IMPALA and APPO start with in continuous actions, which span -1 to 1."""
    tanh_mean: bool | None = None
    """The mean of a continuous action passes through a tanh, as it always does in SAC.

    It is off unless set, except that `bc` and `iql` use it where the actions have bounds.
    """
    central_critic: bool | None = None
    """The critic of PPO, IMPALA or APPO also sees `env.state()`. The policy does not."""
    critic_only: list[Name] | None = Field(None, min_length=1, max_length=64)
    """Keys of a `Dict` observation that only the critic of PPO, IMPALA, APPO, SAC or XQC sees.

    The saved policy does not need them.
    """
    agent_id: bool | None = None
    """The network is told which of the policy's agents it acts for."""
    pointer: Name | None = None
    """The `Discrete` action chooses one entity of the `Sequence` or `Graph` with this key.

    A nested key has dots, and `observation` stands for the whole observation.
    """
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments of a torso of your own."""
    core: Core | None = None

    @property
    def recurrent(self) -> bool:
        return self.core is not None and self.core.type != "none"

    @property
    def is_small_mlp(self) -> bool:
        """While the torso is `auto`, it assumes that the observations are not images."""
        narrow = max(self.hidden_sizes or [0]) <= 64
        return self.torso in ("auto", "mlp") and narrow and not self.recurrent


class Connector(Section):
    name: Name
    """A built-in or registered connector, or `module:Class`."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """The connector's settings."""


class Connectors(Section):
    """What stands between the environment and the network. The defaults follow the spaces."""

    agent: list[Connector] | None = Field(None, max_length=32)
    """Applied in order to what the environment gives."""
    action: list[Connector] | None = Field(None, max_length=32)
    """Applied in order to what the network gives."""


class Policy(Section):
    name: PolicyName
    """The policy's name in results and metrics."""
    agents: list[Name] = Field(min_length=1, max_length=256)
    """Agent ids, or patterns such as `adversary_*`. An agent takes the first policy that fits."""
    model: Model | None = None
    """Takes the place of `spec.model` for this policy."""
    connectors: Connectors | None = None
    """Takes the place of `spec.connectors` for this policy."""
    init_from: Annotated[str, Field(min_length=1, max_length=4096)] | None = None
    """An earlier run, or `rljob://NAME`, whose policy gives the model, connectors and weights."""
    frozen: bool = False
    """A frozen policy acts and is not trained."""

    rules = (
        require(
            "initFrom brings its own model and connectors, so set neither beside it",
            ~(has("initFrom") & has("model", "connectors")),
        ),
        may_refer("initFrom"),
    )
