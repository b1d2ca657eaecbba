"""Where the actions of one policy come from: a network in this process, or one elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from rljob.connectors import Inputs, Outputs
from rljob.policies.connectors import PolicyConnectors
from rljob.spaces import Tree

Pending = Callable[[], Outputs]
"""Gives the outputs, and waits for them if it must."""


class Act(ABC):
    def __init__(self, policy: PolicyConnectors) -> None:
        self.policy = policy

    @abstractmethod
    def __call__(self, inputs: Inputs, lanes: np.ndarray | None) -> Pending:
        """Sets the network to work. `lanes` are those that the rows are for, or None for all."""

    def shortcut(self, observation: Tree, rows: int) -> Tree:
        """The environments' actions for their own observations, or None if it has no such way."""
        return None
