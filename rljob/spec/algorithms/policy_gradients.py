"""The settings of IMPALA, APPO and PPO."""

from typing import ClassVar, Literal, Self

from pydantic import Field

from rljob.spec.algorithms.base import Noisy, OptimizerEpsilon, OptimizerName, Settings, Subclassed
from rljob.spec.sections.base import MAX_COUNT, Fraction, inherited
from rljob.spec.sections.rules import multiple_of


class PolicyGradient(Noisy, Settings):
    discount: Fraction = 0.99
    """Weight of a reward one step later."""
    learning_rate: float = Field(7e-4, gt=0, le=1)
    """The optimiser's learning rate."""
    critic_rate_factor: float = Field(8.0, gt=0, le=1000)
    """Multiplies the learning rate of the layers that serve the value estimate alone."""
    learning_rate_schedule: Literal["linear", "constant"] = "linear"
    """`linear` lowers the learning rate to zero over the budget in `stop`."""
    min_rate_factor: float = Field(0.1, gt=0, le=1)
    """As a task is solved, the policy's learning rate falls to this share. At 1 it stays."""
    optimizer: OptimizerName = "adam"
    """The optimiser. `rmsprop` has a decay of 0.99, and `centeredRmsprop` one of 0.95."""
    optimizer_epsilon: OptimizerEpsilon | None = None
    """The optimiser's ε, which is added after the square root. It is 1e-5 unless set."""
    entropy_weight: float = Field(0.01, ge=0)
    """Weight of the entropy bonus."""
    value_weight: float = Field(0.5, ge=0)
    """Weight of the value loss."""
    max_gradient_norm: float = Field(1.0, gt=0)
    """A longer gradient is scaled down to this norm."""
    trace_decay: Fraction = 0.95
    """The λ of GAE or V-trace. Lower values trust the value estimates more."""
    normalize_advantages: bool = True
    """Standardise the advantages of each batch."""
    exploration_bonus: float | None = Field(None, ge=0)
    """The deviation of a reward for reaching what is new in the episode. No return includes it."""
    critic_warmup_updates: int | None = Field(None, ge=0, le=MAX_COUNT)
    """Updates that train only the critic. The policy's learning rate then rises over as many.

    Unless set, there are some only if the policy starts from one of `bc` or `iql`.
    """

    schedulable: ClassVar[tuple[str, ...]] = (
        "learningRate",
        "entropyWeight",
        "valueWeight",
        "discount",
        "traceDecay",
        "explorationBonus",
    )


class Ppo(Subclassed, PolicyGradient):
    """PPO: in each round all actors collect with the same weights, and then the learner trains."""

    unroll_length: int = Field(128, ge=1, le=100_000)
    """Steps that each environment takes in a round."""
    batch_size: int = Field(256, ge=1, le=2**24)
    """Steps in a minibatch."""
    epochs: int = Field(10, ge=1, le=1000)
    """Passes over each round's steps."""
    learning_rate: float = inherited(PolicyGradient, "learning_rate", 5e-4)
    critic_rate_factor: float = inherited(PolicyGradient, "critic_rate_factor", 1.0)
    entropy_weight: float = inherited(PolicyGradient, "entropy_weight", 0.0)
    max_gradient_norm: float = inherited(PolicyGradient, "max_gradient_norm", 0.5)
    clip_ratio: float = Field(0.2, gt=0, le=10)
    """An action's probability gains nothing from moving further than this from the actor's."""
    value_clip: float | None = Field(None, gt=0)
    """The same for a value estimate, in deviations of the returns. It is off unless set."""
    target_kl: float | None = Field(None, gt=0)
    """A round ends early at a minibatch whose approximate KL is above 1.5 times this."""
    sequence_length: int = Field(32, ge=1, le=10_000)
    """With an LSTM, the most steps that a gradient reaches back through."""

    schedulable = (*PolicyGradient.schedulable, "clipRatio", "valueClip", "targetKl", "epochs")


class ActorCritic(PolicyGradient):
    rho_clip: float = Field(1.0, gt=0)
    """V-trace's ρ̄, the largest importance weight of a step."""
    trace_clip: float = Field(1.0, gt=0)
    """V-trace's c̄, the largest importance weight within a trace."""

    schedulable: ClassVar[tuple[str, ...]] = (*PolicyGradient.schedulable, "rhoClip", "traceClip")
    rules = (multiple_of("batchSize", "unrollLength"),)


class Impala(ActorCritic):
    """IMPALA: actor-critic with V-trace, which trains on each step once."""

    batch_size: int = inherited(ActorCritic, "batch_size", 512)
    learning_rate: float = inherited(ActorCritic, "learning_rate", 6e-4)
    critic_rate_factor: float = inherited(ActorCritic, "critic_rate_factor", 12.0)


class Appo(ActorCritic):
    """APPO: V-trace values with PPO's clipped ratio, which lets it train on a step again."""

    clip_ratio: float = Field(0.2, gt=0, le=10)
    """An action's probability gains nothing from moving further than this from the actor's."""
    epochs: int | None = Field(None, ge=1, le=1000)
    """Times that each step is trained on. Unless set, it is 10 for a small MLP, and otherwise 4.

    A small MLP has no layer wider than 64 and no LSTM, and does not come from `bc` or `iql`.
    """

    schedulable = (*ActorCritic.schedulable, "clipRatio")

    def completed(self, small_mlp: bool) -> Self:
        return self.model_copy(update={"epochs": self.epochs or (10 if small_mlp else 4)})
