"""What the settings of all algorithms, or of all with a replay, have in common."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from rljob.spec.section import Rule, Section

OptimizerName = Literal["adam", "rmsprop", "centeredRmsprop"]
OptimizerEpsilon = Annotated[float, Field(gt=0, le=1)]

START_FITS = Rule(
    "learningStarts must not be above capacity",
    "self.learningStarts <= self.capacity",
    lambda self: self.learning_starts <= self.capacity,
    lambda self: f", as {self.learning_starts} is above {self.capacity}",
)


class Settings(Section):
    """What every algorithm tells the actor and learner programs."""

    unroll_length: int = Field(32, ge=1, le=10_000)
    """Steps that an actor takes in each environment before it sends them."""
    batch_size: int = Field(1024, ge=1, le=2**24)
    """Trained steps per update."""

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

    def share(self, learners: int) -> Self:
        """The settings of one of several learners, each of which gets its share of the steps."""
        fields = {"batch_size", "capacity", "learning_starts"} & type(self).model_fields.keys()
        return self.model_copy(
            update={name: -(-getattr(self, name) // learners) for name in fields}
        )
