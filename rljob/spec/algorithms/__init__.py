"""`spec.algorithm`: one settings model for each algorithm."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field

from rljob._credentials import revealed
from rljob.errors import InputError, suggestion
from rljob.spec.algorithms.base import Hindsight, Settings
from rljob.spec.algorithms.offline import Bc, Iql, Offline
from rljob.spec.algorithms.policy_gradients import ActorCritic, Appo, Impala, PolicyGradient, Ppo
from rljob.spec.algorithms.q_learning import Apex, DistributedQLearning, Dqn, QLearning, R2d2
from rljob.spec.algorithms.soft import Ddppo, Sac, Soft, Xqc
from rljob.spec.sections.base import ImportPath, Section
from rljob.spec.sections.rules import exactly_one_of

__all__ = [
    "ActorCritic",
    "Algorithm",
    "Apex",
    "Appo",
    "Bc",
    "Custom",
    "Ddppo",
    "DistributedQLearning",
    "Dqn",
    "Impala",
    "Iql",
    "Offline",
    "PolicyGradient",
    "Ppo",
    "QLearning",
    "R2d2",
    "Sac",
    "Settings",
    "Soft",
    "Xqc",
]


class Custom(Settings):
    """An algorithm of your own."""

    name: ImportPath
    """`module:Class`, a subclass of `rljob.algorithms.Algorithm`."""
    written: dict[str, Any] = Field(default_factory=dict, alias="parameters")
    """Settings of your own, which the class reads."""

    @property
    def parameters(self) -> dict[str, Any]:
        """With the value of each variable that they refer to."""
        return {name: revealed(value) for name, value in self.written.items()}

    def scheduled(self, values: Mapping[str, float]) -> Self:
        return self.model_copy(update={"written": self.written | dict(values)})

    def scheduled_value(self, name: str) -> float:
        if type(value := self.parameters.get(name)) not in (int, float):
            hint = suggestion(name, self.parameters.keys() - {name})
            raise InputError(f"algorithm.{name} is no number among the parameters{hint}")
        return float(value or 0)


class Algorithm(Section):
    """The learning algorithm. Set exactly one."""

    ppo: Ppo | None = None
    impala: Impala | None = None
    appo: Appo | None = None
    dqn: Dqn | None = None
    apex: Apex | None = None
    r2d2: R2d2 | None = Field(None, alias="r2d2")
    sac: Sac | None = None
    xqc: Xqc | None = None
    ddppo: Ddppo | None = None
    bc: Bc | None = None
    iql: Iql | None = None
    custom: Custom | None = None

    rules = (
        exactly_one_of(
            *("ppo", "impala", "appo", "dqn", "apex", "r2d2"),
            *("sac", "xqc", "ddppo", "bc", "iql", "custom"),
        ),
    )

    @property
    def name(self) -> str:
        return next(name for name, settings in self if settings is not None)

    @property
    def users_class(self) -> str | None:
        """The `module:Class` that trains, unless a built-in one does."""
        return self.custom.name if self.custom else getattr(self.settings, "subclass", None)

    @property
    def hindsight(self) -> Hindsight | None:
        return getattr(self.settings, "hindsight", None)

    @property
    def noise_correlation(self) -> float | None:
        return getattr(self.settings, "noise_correlation", None)

    @property
    def is_offline(self) -> bool:
        return isinstance(self.settings, Offline)

    @property
    def settings(self) -> Settings:
        settings: Settings = getattr(self, self.name)
        return settings

    def completed(self, small_mlp: bool) -> Self:
        return self.with_settings(self.settings.completed(small_mlp))

    def with_settings(self, settings: Settings) -> Self:
        return self.model_copy(update={self.name: settings})
