"""The settings of DQN, Ape-X and R2D2."""

from collections.abc import Mapping
from typing import ClassVar, Self

from pydantic import Field

from rljob.spec.algorithms.base import (
    START_FITS,
    Hindsight,
    OptimizerEpsilon,
    OptimizerName,
    Settings,
    Subclassed,
)
from rljob.spec.sections.base import MAX_COUNT, Fraction, inherited
from rljob.spec.sections.rules import Rule, multiple_of, not_above


class QLearning(Settings):
    unroll_length: int | None = Field(None, ge=1, le=10_000)  # type: ignore[assignment]
    """Steps that an actor takes in each environment before it sends them.

    Unless set, it is 16, or up to 16 times that for an actor with fewer than 16 environments.
    """
    usual_unroll_length: ClassVar[int] = 16
    batch_size: int = inherited(Settings, "batch_size", 128)
    discount: Fraction = 0.99
    """Weight of a reward one step later."""
    return_steps: int = Field(3, ge=1, le=1000)
    """The n of n-step returns."""
    learning_rate: float = Field(1e-3, gt=0, le=1)
    """The optimiser's learning rate."""
    optimizer: OptimizerName = "adam"
    """The optimiser. `rmsprop` has a decay of 0.99, and `centeredRmsprop` one of 0.95."""
    optimizer_epsilon: OptimizerEpsilon | None = None
    """The optimiser's ε, which is added after the square root. It is 1e-5 unless set."""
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

    schedulable = (
        "learningRate",
        "discount",
        "epsilon",
        "importanceExponent",
        "replayRatio",
        "targetPeriod",
    )
    rules: ClassVar[tuple[Rule, ...]] = (START_FITS,)
    synonyms: ClassVar[Mapping[str, str]] = {**Settings.synonyms, "n_steps": "returnSteps"}


class Relabelled(QLearning):
    """Q-learning that can replay with hindsight."""

    return_steps: int | None = Field(None, ge=1, le=1000)  # type: ignore[assignment]
    """The n of n-step returns. Unless set, it is 3, or 1 with `hindsight`."""
    hindsight: Hindsight | None = None

    def completed(self, small_mlp: bool) -> Self:
        return self.changed(return_steps=self.return_steps or (1 if self.hindsight else 3))


class Dqn(Subclassed, Relabelled):
    """DQN: Q-learning from a replay, with a rate of exploration that falls over the budget."""

    learning_rate: float = inherited(QLearning, "learning_rate", 5e-4)
    target_period: int = inherited(QLearning, "target_period", 250)
    replay_ratio: float = inherited(QLearning, "replay_ratio", 32.0)
    priority_exponent: float = Field(0.0, ge=0, le=4)
    """Sampling follows priority to this power. 0 is uniform, and 0.6 is usual for priorities."""
    epsilon: Fraction = 1.0
    """The rate of exploration at the start."""
    final_epsilon: Fraction = 0.05
    """The rate of exploration after `explorationFraction`."""
    exploration_fraction: Fraction = 0.1
    """The share of the budget in `stop` over which the rate of exploration falls."""
    double: bool = True
    """The trained network chooses the next action, and the target network values it."""
    duelling: bool = True
    """The network estimates a state's value and each action's advantage apart."""


class DistributedQLearning(QLearning):
    epsilon: Fraction = 0.4
    """The highest rate of exploration."""
    epsilon_spread: float = Field(7.0, ge=0, le=100)
    """Environment i of N explores at a rate of epsilon^(1 + epsilonSpread * i / (N - 1))."""


class Apex(Relabelled, DistributedQLearning):
    """Ape-X: Q-learning from a prioritised replay that many explorers fill."""


class R2d2(DistributedQLearning):
    """R2D2: Ape-X with an LSTM, trained on sequences."""

    unroll_length: int = Field(8, ge=1, le=10_000)
    """Steps that an actor takes before it sends them, and between the starts of two sequences."""
    batch_size: int = Field(512, ge=1, le=2**24)
    """Trained steps per update: the number of sequences times sequenceLength."""
    sequence_length: int = Field(16, ge=1, le=10_000)
    """Trained steps in a sequence."""
    burn_in: int = Field(4, ge=0, le=10_000)
    """Steps before them that only warm the recurrent state up."""
    return_steps: int = inherited(QLearning, "return_steps", 5)
    replay_ratio: float = inherited(QLearning, "replay_ratio", 16.0)
    priority_exponent: float = inherited(QLearning, "priority_exponent", 0.9)
    priority_max_share: Fraction = 0.9
    """The share of a sequence's largest TD error in its priority. The rest is the mean's."""
    importance_exponent: float = inherited(QLearning, "importance_exponent", 0.6)
    final_importance_exponent: float = inherited(QLearning, "final_importance_exponent", 0.6)

    rules = (
        *QLearning.rules,
        not_above("burnIn", "sequenceLength"),
        not_above("unrollLength", "sequenceLength", " (steps would go untrained)"),
        multiple_of("batchSize", "sequenceLength"),
    )
