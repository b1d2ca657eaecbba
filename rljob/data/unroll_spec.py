"""The arrays that one policy's unrolls consist of."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import optree
from gymnasium import Space

from rljob import spaces
from rljob.data.unroll import COSTS, Unroll
from rljob.spaces import Tree

_LARGE_BYTES = 2**15


class UnrollSpec:
    """`depths` says how many frames each part of the observation stacks."""

    def __init__(
        self,
        example: Unroll,
        depths: Tree,
        observation_space: Space,
        action_space: Space,
        observed: Mapping[str, np.ndarray],
    ) -> None:
        self.observed = observed
        """An example of what the connectors report with each unroll."""
        self._observed_shapes = {name: array.shape for name, array in observed.items()}
        self.example: Any = example
        """An unroll with the right shapes and types, which takes no memory."""
        self.steps, self.lanes = example.terminated.shape
        self.depths = depths
        self.nbytes = sum(leaf.nbytes for leaf in optree.tree_leaves(example))
        size = sum(leaf.nbytes for leaf in optree.tree_leaves(example.observation))
        stacks = optree.tree_leaves(depths)
        self.observations_apart = len(stacks) if size >= _LARGE_BYTES or max(stacks) > 1 else 0
        """How many leading leaves are not packed with the rest: large or stacked observations."""
        self._checkers = (
            spaces.Checker(observation_space, "after the connectors, observation", 2),
            spaces.Checker(action_space, "action", 2),
        )

    def without_observations(self) -> "UnrollSpec":
        """For a builder of all the rest."""
        rest = copy.copy(self)
        rest.example, rest.depths = self.example._replace(observation=None), None
        rest.observations_apart = 0
        return rest

    def with_costs(self, constraints: int) -> "UnrollSpec":
        """As a collector gives them, which adds the costs to what a builder has made."""
        if not constraints:
            return self
        whole, shape = copy.copy(self), (self.steps, self.lanes, constraints)
        costs = np.broadcast_to(np.float32(0), shape)
        whole.example = self.example._replace(extras=self.example.extras | {COSTS: costs})
        whole.nbytes += costs.nbytes
        return whole

    def check(self, unroll: Unroll, observed: Mapping[str, np.ndarray]) -> None:
        """Raises ValueError for a value that an update could not survive."""
        if not unroll.is_on_device:
            self._checkers[0](unroll.observation)
        self._checkers[1](unroll.previous_action)
        states = [("recurrent state", leaf) for leaf in optree.tree_leaves(unroll.state)]
        for name, leaf in (("reward", unroll.previous_reward), *states, *unroll.extras.items()):
            if not spaces.is_finite(leaf):
                raise ValueError(f"{name} is not finite in single precision")
        if {n: a.shape for n, a in observed.items()} != self._observed_shapes:
            raise ValueError("what the connectors observed is not shaped as their statistics are")
        if not all(map(spaces.is_finite, observed.values())):
            raise ValueError("the connectors' statistics are not finite")
