"""The arrays that one policy's unrolls consist of."""

from typing import Any

import numpy as np
import optree
from gymnasium import Space

from rljob import spaces
from rljob.data.unroll import Unroll
from rljob.spaces import Tree


class UnrollSpec:
    """`depths` says how many frames each part of the observation stacks."""

    def __init__(
        self, example: Unroll, depths: Tree, observation_space: Space, action_space: Space
    ) -> None:
        self.example: Any = example
        """An unroll with the right shapes and types, which takes no memory."""
        self.steps, self.lanes = example.terminated.shape
        self.depths = depths
        self.nbytes = sum(leaf.nbytes for leaf in optree.tree_leaves(example))
        self._checkers = (
            spaces.Checker(observation_space, "after the connectors, observation", 2),
            spaces.Checker(action_space, "action", 2),
        )

    def allocate(self, lanes: int) -> Unroll:
        def zeros(leaf: np.ndarray) -> np.ndarray:
            return np.zeros((len(leaf), lanes, *leaf.shape[2:]), leaf.dtype)

        return Unroll(*optree.tree_map(zeros, self.example))

    def check(self, unroll: Unroll) -> None:
        """Raises ValueError for a value that an update could not survive."""
        self._checkers[0](unroll.observation)
        self._checkers[1](unroll.previous_action)
        states = [("recurrent state", leaf) for leaf in optree.tree_leaves(unroll.state)]
        for name, leaf in (("reward", unroll.previous_reward), *states, *unroll.extras.items()):
            if np.count_nonzero(np.isfinite(leaf)) < leaf.size:
                raise ValueError(f"{name} is not finite in single precision")
