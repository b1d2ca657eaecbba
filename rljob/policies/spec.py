"""The description of one named policy, as it is stored and as it is sent to actors."""

from typing import Any

import numpy as np

from rljob.spec.algorithms import Algorithm
from rljob.spec.sections.agents import Connectors, Model
from rljob.spec.sections.base import Section

Weights = dict[str, np.ndarray]


class Conventions(Section):
    """How a policy is built and trained, beyond what a manifest can say.

    A new policy has them all. A stored one keeps its own, as does one that takes its weights.
    """

    standardizes_tables: bool = True
    """Numbers in an image's shape are standardised, and are no image if they have only two axes."""
    any_scale: bool = True
    """Observations are standardised in double precision, however little they vary."""
    any_bounds: bool = True
    """`NormalizeActions` is asked to fit actions with one bound, or with very large ones."""
    small_mlp_defaults: bool = True
    """With a small MLP, the algorithm has defaults of its own, such as more epochs for APPO."""
    takes_raw_inputs: bool = True
    """It does the work of `NormalizeObservation`, and reads the rewards below `NormalizeReward`."""
    learns_free_choices: bool = True
    """A choice whose mask is all zeros is learned. If not, it is random, or the first value."""
    uses_training_mode: bool = True
    """Dropout and batch normalisation are at work during updates."""
    replays_raw_observations: bool = True
    """With a replay, `NormalizeObservations` is asked to leave its work to the network."""
    normalizes_q_features: bool = True
    """The MLP of a Q-network ends with a layer norm. One from Stable-Baselines3 has none."""


class PolicySpec(Section):
    """All that it takes to build a policy again, with no default left open."""

    name: str
    """As in `spec.policies`, or `default`."""
    agents: list[str]
    """The ids of the agents that it acts for."""
    frozen: bool
    """It acts and is not trained."""
    observation_space: dict[str, Any]
    """The environment's, as `rljob.spaces.to_json` gives it."""
    action_space: dict[str, Any]
    """The environment's, in the same form."""
    algorithm: Algorithm
    """As in the manifest, as are `model` and `connectors`."""
    model: Model
    connectors: Connectors
    conventions: Conventions
    pretrained: bool | None = None
    """It began as a policy of `bc` or `iql`, whose model and connectors it keeps."""

    def as_saved(self) -> "PolicySpec":
        """Noise that is correlated is for training, and would give a saved policy a memory."""
        if not (algorithm := self.algorithm).noise_correlation:
            return self
        plain = algorithm.settings.changed(noise_correlation=None)
        return self.changed(algorithm=algorithm.with_settings(plain))
