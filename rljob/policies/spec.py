"""The description of one named policy, as it is stored and as it is sent to actors."""

from typing import Any

import numpy as np
from pydantic import Field

from rljob.spec.agents import Connectors, Model
from rljob.spec.algorithms import Algorithm
from rljob.spec.section import Section

Weights = dict[str, np.ndarray]

REVISION = 2
"""Counts changes to the defaults, and to what a network does with a given `model`.

1. Observations of any scale, tables in an image's shape, and actions with one bound are learned.
   APPO trains a small MLP for more epochs.
2. A policy does the work of a `NormalizeObservation` wrapper, and takes raw observations.
   Dropout and batch normalisation are trained, and so is a choice whose mask is all zeros.
"""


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
    revision: int | None = Field(None, ge=1, le=REVISION)
    """The defaults that it was made with and keeps. None stands for those of the first release."""
    pretrained: bool | None = None
    """It began as a policy of `bc` or `iql`, whose model and connectors it keeps."""
