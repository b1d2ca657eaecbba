"""The settings of SAC, XQC and DDPPO."""

from typing import Annotated, ClassVar, Self

from pydantic import Field

from rljob.spec.algorithms.base import START_FITS, Hindsight, Noisy, Settings, Subclassed
from rljob.spec.algorithms.world import World
from rljob.spec.sections.base import MAX_COUNT, Fraction, inherited


class Soft(Noisy, Settings):
    unroll_length: int | None = Field(None, ge=1, le=10_000)  # type: ignore[assignment]
    """Steps that an actor takes in each environment before it sends them.

    Unless set, it is 8, or up to 4 times that for an actor with fewer than 4 environments.
    """
    usual_unroll_length: ClassVar[int] = 8
    batch_size: int = inherited(Settings, "batch_size", 256)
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
    critic_warmup_updates: int | None = Field(None, ge=0, le=MAX_COUNT)
    """Updates that train only the critic. The policy's learning rate then rises over as many.

    Unless set, there are some only if the policy starts from one of `bc` or `iql`.
    """

    schedulable: ClassVar[tuple[str, ...]] = (
        "learningRate",
        "discount",
        "targetRate",
        "temperature",
        "targetEntropy",
        "updatesPerStep",
    )
    rules = (START_FITS,)

    def share(self, learners: int) -> Self:
        return super().share(learners).changed(updates_per_step=self.updates_per_step * learners)


class Sac(Subclassed, Soft):
    """SAC: off-policy actor-critic for bounded continuous actions."""

    hindsight: Hindsight | None = None


class Xqc(Soft):
    """XQC: SAC with normalised networks and a categorical critic, which needs fewer steps."""

    learning_rate: float = inherited(Soft, "learning_rate", 1e-3)
    final_rate_factor: Fraction = 0.1
    """The learning rate falls evenly to this share of itself over the budget in `stop`."""
    temperature: float = inherited(Soft, "temperature", 0.01)
    target_rate: float = inherited(Soft, "target_rate", 0.01)
    target_entropy: float | None = None
    """With actions from -1 to 1. The default is minus half the number of action elements."""
    learning_starts: int = inherited(Soft, "learning_starts", 2000)
    policy_delay: int = Field(3, ge=1, le=1000)
    """Updates of the critics for each one of the policy."""
    critic_sizes: list[Annotated[int, Field(ge=1, le=8192)]] = Field(
        [256, 256], min_length=1, max_length=16
    )
    """The widths of each critic's layers. `model.hiddenSizes` has the policy's."""
    atoms: int = Field(101, ge=2, le=1001)
    """The number of values that a critic gives probabilities for."""
    hindsight: Hindsight | None = None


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
