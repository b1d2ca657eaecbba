"""The description of one named policy, as it is stored and as it is sent to actors."""

from typing import Any

import numpy as np

from rljob.spec.agents import Connectors, Model
from rljob.spec.algorithms import Algorithm
from rljob.spec.section import Section

Weights = dict[str, np.ndarray]


class PolicySpec(Section):
    """All that it takes to build a policy again, with no default left open."""

    name: str
    agents: list[str]
    frozen: bool
    observation_space: dict[str, Any]
    action_space: dict[str, Any]
    algorithm: Algorithm
    model: Model
    connectors: Connectors
