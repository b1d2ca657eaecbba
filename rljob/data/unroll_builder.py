"""Writing a policy's steps into preallocated, time-major arrays."""

from typing import Any

import numpy as np
import optree

from rljob.connectors import Inputs, Outputs
from rljob.data.unroll_spec import UnrollSpec
from rljob.spaces import Tree


class UnrollBuilder:
    """Fills the same arrays for every unroll, so each must be sent before the next begins."""

    def __init__(
        self, unroll_spec: UnrollSpec, last_action: Tree = None, lanes: int | None = None
    ) -> None:
        self.unroll = unroll = unroll_spec.allocate(lanes or unroll_spec.lanes)
        self._frames = list(
            zip(
                optree.tree_leaves(unroll.observation),
                optree.tree_leaves(unroll_spec.depths),
                strict=True,
            )
        )
        self._actions = optree.tree_leaves(unroll.previous_action)
        for actions, leaf in zip(self._actions, optree.tree_leaves(last_action), strict=False):
            actions[-1] = leaf

    def begin(self, inputs: Inputs) -> None:
        for (frames, depth), leaf in self._with_frames(inputs):
            frames[:depth] = leaf.swapaxes(0, 1) if depth > 1 else leaf
        for actions in self._actions:
            actions[0] = actions[-1]
        if inputs.state is not None:
            optree.tree_map(np.copyto, self.unroll.state, inputs.state)
        self.unroll.overridden.fill(False)
        self._write_row(0, inputs)

    def record(
        self,
        time: int,
        outputs: Outputs,
        terminated: np.ndarray,
        overridden: list[int],
        after: Inputs,
    ) -> None:
        """`outputs` has the actions as they were executed."""
        unroll = self.unroll
        for (frames, depth), leaf in self._with_frames(after):
            frames[time + depth] = leaf[:, -1] if depth > 1 else leaf
        for actions, leaf in zip(self._actions, optree.tree_leaves(outputs.action), strict=True):
            actions[time + 1] = leaf
        for name, values in outputs.extras.items():
            unroll.extras[name][time] = values
        unroll.terminated[time] = terminated
        if overridden:
            unroll.overridden[time, overridden] = True
        self._write_row(time + 1, after)

    def _with_frames(self, inputs: Inputs) -> Any:
        return zip(self._frames, optree.tree_leaves(inputs.observation), strict=True)

    def _write_row(self, row: int, inputs: Inputs) -> None:
        self.unroll.first[row] = inputs.first
        self.unroll.valid[row] = inputs.valid
        self.unroll.previous_reward[row] = inputs.reward
        if inputs.action_mask is not None:
            self.unroll.action_mask[row] = inputs.action_mask
