"""What the settings of all algorithms, or of all with a replay, have in common."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationError
from pydantic.alias_generators import to_snake

from rljob._credentials import revealed
from rljob.errors import InputError, suggestion
from rljob.spec.sections.base import ImportPath, Section
from rljob.spec.sections.messages import describe
from rljob.spec.sections.rules import not_above

OptimizerName = Literal["adam", "rmsprop", "centeredRmsprop"]
OptimizerEpsilon = Annotated[float, Field(gt=0, le=1)]

START_FITS = not_above("learningStarts", "capacity")


# A manifest may not start from zero with these, but a schedule may end there.
_MAY_FALL_TO_ZERO = ("learningRate", "clipRatio")


class Settings(Section):
    """What every algorithm tells the actor and learner programs."""

    unroll_length: int = Field(32, ge=1, le=10_000)
    """Steps that an actor takes in each environment before it sends them."""
    batch_size: int = Field(1024, ge=1, le=2**24)
    """Trained steps per update."""

    schedulable: ClassVar[tuple[str, ...]] = ()
    """The fields that a schedule or a callback may change during a run."""
    synonyms: ClassVar[Mapping[str, str]] = {
        "buffer_size": "capacity",
        "clip_coef": "clipRatio",
        "clip_range": "clipRatio",
        "clip_range_vf": "valueClip",
        "ent_coef": "entropyWeight",
        "exploration_final_eps": "finalEpsilon",
        "exploration_initial_eps": "epsilon",
        "gae_lambda": "traceDecay",
        "gamma": "discount",
        "lr": "learningRate",
        "n_steps": "unrollLength",
        "norm_adv": "normalizeAdvantages",
        "num_steps": "unrollLength",
        "target_update_interval": "targetPeriod",
        "tau": "targetRate",
        "update_epochs": "epochs",
        "vf_coef": "valueWeight",
    }

    def completed(self, small_mlp: bool) -> Self:
        """With the defaults that follow from the model."""
        return self

    def scheduled(self, values: Mapping[str, float]) -> Self:
        """With other values of `schedulable` settings. A count is rounded."""
        changes = {to_snake(name): value for name, value in values.items()}
        counts = {k: round(v) for k, v in changes.items() if isinstance(getattr(self, k), int)}
        return self.changed(**changes | counts)

    def scheduled_value(self, name: str) -> float | None:
        if name not in self.schedulable:
            hint = suggestion(name, self.schedulable) or f"; {', '.join(self.schedulable)} can"
            raise InputError(f"algorithm.{name} cannot change during a run{hint}")
        value: float | None = getattr(self, to_snake(name))
        return value

    def check_scheduled(self, name: str, value: float) -> None:
        before = self.scheduled_value(name)
        if name == "replayRatio" and not (before and value):
            raise InputError("algorithm.replayRatio cannot change from or to 0")
        try:
            if value or name not in _MAY_FALL_TO_ZERO:
                self.model_validate(self.scheduled({name: value}).to_dict())
        except ValidationError as error:
            raise InputError(f"algorithm.{describe(error)}") from None

    def share(self, learners: int) -> Self:
        """The settings of one of several learners, each of which gets its share of the steps."""
        fields = {"batch_size", "capacity", "learning_starts"} & type(self).model_fields.keys()
        return self.changed(**{name: -(-getattr(self, name) // learners) for name in fields})


class Subclassed(Section):
    """What an algorithm has if a user's subclass may take its place."""

    subclass: ImportPath | None = None
    """`module:Class`, a subclass of this algorithm that changes its loss or its network."""
    written: dict[str, Any] | None = Field(None, alias="parameters")
    """Settings of your own, which that subclass reads."""

    @property
    def parameters(self) -> dict[str, Any]:
        """With the value of each variable that they refer to."""
        return {name: revealed(value) for name, value in (self.written or {}).items()}


class Noisy(Section):
    """What an algorithm has if it explores by drawing its actions."""

    noise_correlation: float | None = Field(None, gt=0, lt=1)
    """In training, the correlation of a step's noise with that of the step before."""


class Hindsight(Section):
    """Replays steps as if what their episode later achieved had been its goal."""

    share: float = Field(0.8, gt=0, le=1)
    """The share of each batch that gets such a goal."""
    reward: ImportPath | None = None
    """`module:function` in the place of the environment's `compute_reward`."""
