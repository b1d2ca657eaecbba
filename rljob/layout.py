"""The arrays that one policy's unrolls consist of."""

from typing import Any

import numpy as np
import optree

from rljob import spaces
from rljob.algorithms.base import positions
from rljob.brain import Brain
from rljob.connectors import Outputs
from rljob.errors import InputError
from rljob.unroll import Unroll

# Unlike the length that any other leading axis is likely to have.
_PROBE_LANES = 7


class Layout:
    """Found by running the policy once, so that the actor and the learner agree on it."""

    def __init__(self, brain: Brain, steps: int, lanes: int) -> None:
        self.steps, self.lanes = steps, lanes
        self.depths = brain.agent_pipeline.stacked_frames()
        self._checkers = (
            spaces.Checker(brain.spec.observation_space, "after the connectors, observation", 2),
            spaces.Checker(brain.spec.action_space, "action", 2),
        )
        yes, inputs = np.ones(_PROBE_LANES, bool), brain.blank_inputs(_PROBE_LANES)
        observation = spaces.zeros(brain.spec.observation_space, _PROBE_LANES)
        _require_alike("the agent connectors give", inputs.observation, observation, "N")
        before, brain.acting.positions = brain.acting.positions, positions(_PROBE_LANES)
        outputs = brain.act(inputs._replace(observation=observation), explore=True)
        brain.acting.positions = before
        action = spaces.zeros(brain.spec.action_space, _PROBE_LANES)
        _require_alike("the algorithm gives", outputs.action, action, "1, B")
        _require_lanes(outputs)

        def blank_of(rows: int, tree: Any) -> Any:
            return optree.tree_map(
                lambda leaf: np.broadcast_to(leaf[0], (rows, lanes, *leaf.shape[1:])), tree
            )

        def frames(depth: int, leaf: np.ndarray) -> Any:
            return blank_of(steps + depth, leaf[:, 0] if depth > 1 else leaf)

        self.example: Any = Unroll(
            observation=optree.tree_map(frames, self.depths, observation),
            action_mask=blank_of(steps + 1, inputs.action_mask),
            first=blank_of(steps + 1, yes),
            valid=blank_of(steps + 1, yes),
            previous_action=blank_of(steps + 1, action),
            previous_reward=blank_of(steps + 1, np.zeros(1, np.float32)),
            terminated=blank_of(steps, yes),
            overridden=blank_of(steps, yes),
            extras=blank_of(steps, dict(outputs.extras)),
            state=blank_of(1, outputs.state),
        )
        """An unroll with the right shapes and types, which takes no memory."""
        self.nbytes = sum(leaf.nbytes for leaf in optree.tree_leaves(self.example))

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


def _require_alike(who: str, given: Any, wanted: Any, batch_axes: str) -> None:
    def describe(leaf: np.ndarray) -> str:
        kind = "floats" if leaf.dtype.kind == "f" else "integers"
        if leaf.shape[:1] != (_PROBE_LANES,):
            return f"{kind} that do not start with the axes [{batch_axes}]"
        return f"{kind} [{', '.join([batch_axes, *map(str, leaf.shape[1:])])}]"

    described = [optree.tree_map(describe, tree) for tree in (given, wanted)]
    if described[0] != described[1]:
        raise InputError(f"{who} {described[0]}, but the space needs {described[1]}")


def _require_lanes(outputs: Outputs) -> None:
    for name, leaf in outputs.extras.items():
        if np.shape(leaf)[:1] != (_PROBE_LANES,):
            raise InputError(f"the algorithm's extras[{name!r}] must be one tensor [1, B, ...]")
    if any(leaf.shape[:1] != (_PROBE_LANES,) for leaf in optree.tree_leaves(outputs.state)):
        raise InputError("the algorithm's state must consist of tensors [B, ...]")
