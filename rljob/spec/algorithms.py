"""`spec.algorithm`: one settings model for each algorithm."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from rljob.spec.section import MAX_COUNT, Fraction, ImportPath, Rule, Section, exactly_one_of
from rljob.spec.world import World

_START_FITS = Rule(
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

    def share(self, learners: int) -> Self:
        """The settings of one of several learners, each of which gets its share of the steps."""
        fields = {"batch_size", "capacity", "learning_starts"} & type(self).model_fields.keys()
        return self.model_copy(
            update={name: -(-getattr(self, name) // learners) for name in fields}
        )


class ActorCritic(Settings):
    discount: Fraction = 0.99
    """Weight of a reward one step later."""
    learning_rate: float = Field(7e-4, gt=0, le=1)
    """The optimiser's learning rate."""
    critic_rate_factor: float = Field(8.0, gt=0, le=1000)
    """Multiplies the learning rate of the layers that serve the value estimate alone."""
    learning_rate_schedule: Literal["linear", "constant"] = "linear"
    """`linear` lowers the learning rate to zero over the budget in `stop`."""
    optimizer: Literal["adam", "rmsprop"] = "adam"
    """The optimiser."""
    entropy_weight: float = Field(0.01, ge=0)
    """Weight of the entropy bonus."""
    value_weight: float = Field(0.5, ge=0)
    """Weight of the value loss."""
    max_gradient_norm: float = Field(1.0, gt=0)
    """A longer gradient is scaled down to this norm."""
    trace_decay: Fraction = 0.95
    """V-trace's λ. Lower values trust the value estimates more."""
    rho_clip: float = Field(1.0, gt=0)
    """V-trace's ρ̄, the largest importance weight of a step."""
    trace_clip: float = Field(1.0, gt=0)
    """V-trace's c̄, the largest importance weight within a trace."""
    normalize_advantages: bool = True
    """Standardise the advantages of each batch."""

    rules = (
        Rule(
            "batchSize must be a multiple of unrollLength",
            "self.unrollLength < 1 || self.batchSize % self.unrollLength == 0",
            lambda self: self.batch_size % self.unroll_length == 0,
            lambda self: f", and {self.batch_size} is not one of {self.unroll_length}",
        ),
    )


class Impala(ActorCritic):
    """IMPALA: actor-critic with V-trace, which trains on each step once."""

    batch_size: int = Field(512, ge=1, le=2**24)
    """Trained steps per update."""
    learning_rate: float = Field(6e-4, gt=0, le=1)
    """The optimiser's learning rate."""
    critic_rate_factor: float = Field(12.0, gt=0, le=1000)
    """Multiplies the learning rate of the layers that serve the value estimate alone."""


class Appo(ActorCritic):
    """APPO: V-trace values with PPO's clipped ratio, which lets it train on a step again."""

    clip_ratio: float = Field(0.2, gt=0, le=10)
    """An action's probability gains nothing from moving further than this from the actor's."""
    epochs: int = Field(4, ge=1, le=1000)
    """Times that each step is trained on."""


class QLearning(Settings):
    discount: Fraction = 0.99
    """Weight of a reward one step later."""
    return_steps: int = Field(3, ge=1, le=1000)
    """The n of n-step returns."""
    learning_rate: float = Field(1e-3, gt=0, le=1)
    """The optimiser's learning rate."""
    optimizer: Literal["adam", "rmsprop"] = "adam"
    """The optimiser."""
    max_gradient_norm: float = Field(40.0, gt=0)
    """A longer gradient is scaled down to this norm."""
    target_period: int = Field(50, ge=1, le=MAX_COUNT)
    """Updates between copies to the target network."""
    capacity: int = Field(200_000, ge=1, le=MAX_COUNT)
    """Steps that the replay holds."""
    learning_starts: int = Field(2000, ge=0, le=MAX_COUNT)
    """Env steps before the first update."""
    replay_ratio: float = Field(8.0, ge=0)
    """Trained steps per env step, held by making either side wait. 0 lets both run freely."""
    priority_exponent: float = Field(0.6, ge=0, le=4)
    """Sampling follows priority to this power. 0 is uniform."""
    importance_exponent: Fraction = 0.4
    """The β of importance weights at the start."""
    final_importance_exponent: Fraction = 1.0
    """β at the end of the budget in `stop`."""
    epsilon: Fraction = 0.4
    """The highest rate of exploration."""
    epsilon_spread: float = Field(7.0, ge=0, le=100)
    """Environment i of N explores at a rate of epsilon^(1 + epsilonSpread * i / (N - 1))."""

    rules: ClassVar[tuple[Rule, ...]] = (_START_FITS,)


class Apex(QLearning):
    """Ape-X: Q-learning from a prioritised replay that many explorers fill."""

    unroll_length: int = Field(16, ge=1, le=10_000)
    """Steps that an actor takes in each environment before it sends them."""
    batch_size: int = Field(128, ge=1, le=2**24)
    """Trained steps per update."""


class R2d2(QLearning):
    """R2D2: Ape-X with an LSTM, trained on sequences."""

    unroll_length: int = Field(8, ge=1, le=10_000)
    """Steps that an actor takes before it sends them, and between the starts of two sequences."""
    batch_size: int = Field(512, ge=1, le=2**24)
    """Trained steps per update: the number of sequences times sequenceLength."""
    sequence_length: int = Field(16, ge=1, le=10_000)
    """Trained steps in a sequence."""
    burn_in: int = Field(4, ge=0, le=10_000)
    """Steps before them that only warm the recurrent state up."""
    return_steps: int = Field(5, ge=1, le=1000)
    """The n of n-step returns."""
    replay_ratio: float = Field(16.0, ge=0)
    """Trained steps per env step, held by making either side wait. 0 lets both run freely."""
    priority_exponent: float = Field(0.9, ge=0, le=4)
    """Sampling follows priority to this power. 0 is uniform."""
    priority_max_share: Fraction = 0.9
    """The share of a sequence's largest TD error in its priority. The rest is the mean's."""
    importance_exponent: Fraction = 0.6
    """The β of importance weights at the start."""
    final_importance_exponent: Fraction = 0.6
    """β at the end of the budget in `stop`."""

    rules = (
        *QLearning.rules,
        Rule(
            "burnIn must not be longer than sequenceLength",
            "self.burnIn <= self.sequenceLength",
            lambda self: self.burn_in <= self.sequence_length,
            lambda self: f", as {self.burn_in} is above {self.sequence_length}",
        ),
        Rule(
            "unrollLength must not be longer than sequenceLength, or steps would go untrained",
            "self.unrollLength <= self.sequenceLength",
            lambda self: self.unroll_length <= self.sequence_length,
            lambda self: f": {self.unroll_length} is above {self.sequence_length}",
        ),
        Rule(
            "batchSize must be a multiple of sequenceLength",
            "self.sequenceLength < 1 || self.batchSize % self.sequenceLength == 0",
            lambda self: self.batch_size % self.sequence_length == 0,
            lambda self: f", and {self.batch_size} is not one of {self.sequence_length}",
        ),
    )


class Soft(Settings):
    unroll_length: int = Field(8, ge=1, le=10_000)
    """Steps that an actor takes in each environment before it sends them."""
    batch_size: int = Field(256, ge=1, le=2**24)
    """Trained steps per update."""
    discount: Fraction = 0.99
    """Weight of a reward one step later."""
    learning_rate: float = Field(1e-3, gt=0, le=1)
    """Adam's learning rate, for the policy, the critics and the temperature."""
    max_gradient_norm: float = Field(10.0, gt=0)
    """A longer gradient of the policy is scaled down to this norm."""
    target_rate: float = Field(0.005, gt=0, le=1)
    """The share of the way that the target critics move to the critics at each update."""
    temperature: float = Field(0.2, gt=0)
    """Weight of the entropy bonus, at first or throughout."""
    learn_temperature: bool = True
    """Adjust the temperature so that the policy keeps `targetEntropy`."""
    target_entropy: float | None = None
    """With actions from -1 to 1. The default is minus the number of action elements."""
    capacity: int = Field(1_000_000, ge=1, le=MAX_COUNT)
    """Steps that the replay holds."""
    learning_starts: int = Field(1000, ge=0, le=MAX_COUNT)
    """Env steps, with uniformly random actions, before the first update."""
    updates_per_step: float = Field(1.0, gt=0, le=1000)
    """Updates per env step after that, held by making either side wait."""

    rules: ClassVar[tuple[Rule, ...]] = (_START_FITS,)

    def share(self, learners: int) -> Self:
        updates = {"updates_per_step": self.updates_per_step * learners}
        return super().share(learners).model_copy(update=updates)


class Sac(Soft):
    """SAC: off-policy actor-critic for bounded continuous actions."""


class Ddppo(Soft):
    """DDPPO: SAC's networks, trained by back-propagating through a learned world model."""

    batch_size: int = Field(128, ge=1, le=2**24)
    """Replayed steps per update. An imagined rollout starts from each."""
    horizon: int = Field(3, ge=1, le=1000)
    """Imagined steps in a rollout, at first."""
    final_horizon: int | None = Field(None, ge=1, le=1000)
    """The horizon after `horizonSteps`. The default keeps it as it is."""
    horizon_steps: int = Field(100_000, ge=1, le=MAX_COUNT)
    """Env steps, from the first update, over which the horizon moves to `finalHorizon`."""
    trace_decay: Fraction = 0.8
    """The λ of λ-returns. Lower values trust the critics more, and the model less."""
    rollout_refit_steps: int = Field(250, ge=1, le=MAX_COUNT)
    """Env steps between refits of the rollout model."""
    gradient_refit_steps: int = Field(500, ge=1, le=MAX_COUNT)
    """Env steps between refits of the gradient model."""
    world_model: World = World()


class Custom(Settings):
    """An algorithm of your own."""

    name: ImportPath
    """`module:Class`, a subclass of `rljob.algorithms.Algorithm`."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """Settings of your own, which the class reads."""


class Algorithm(Section):
    """The learning algorithm. Set exactly one."""

    impala: Impala | None = None
    appo: Appo | None = None
    apex: Apex | None = None
    r2d2: R2d2 | None = Field(None, alias="r2d2")
    sac: Sac | None = None
    ddppo: Ddppo | None = None
    custom: Custom | None = None

    rules = (exactly_one_of("impala", "appo", "apex", "r2d2", "sac", "ddppo", "custom"),)

    @property
    def name(self) -> str:
        return next(name for name, settings in self if settings is not None)

    @property
    def settings(self) -> Settings:
        settings: Settings = getattr(self, self.name)
        return settings
