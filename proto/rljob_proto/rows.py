"""Single steps on the wire, for central inference. Reading a malformed one raises ValueError."""

from typing import Any, NamedTuple

import numpy as np
import optree

from rljob import spaces
from rljob.connectors import Inputs
from rljob.policies.connectors import PolicyConnectors
from rljob.rollout.env_runner import Transition
from rljob.spaces import Tree
from rljob_proto import arrays
from rljob_proto.v1 import stream_pb2 as pb


class Row(NamedTuple):
    """What a policy's lanes see, and the step that led there. Arrays are [B, ...]."""

    observation: Tree
    """A part that stacks frames has only its newest."""
    action_mask: Any
    first: Any
    valid: Any
    reward: Any
    previous_action: Tree
    terminated: Any
    overridden: Any


class RowCodec:
    def __init__(self, policy: PolicyConnectors, envs: int) -> None:
        pipeline, lanes = policy.agent_pipeline, envs * len(policy.group.agents)
        self.lanes, self.depths = lanes, pipeline.stacked_frames()
        self._checkers = (
            spaces.Checker(pipeline.observation_space, "after the connectors, observation"),
            spaces.Checker(policy.model_action_space, "action"),
        )
        no = np.zeros(lanes, bool)
        self._blank = Row(
            observation=self._newest(spaces.zeros(pipeline.observation_space, lanes)),
            action_mask=policy.blank_inputs(lanes).action_mask,
            first=no,
            valid=no,
            reward=np.zeros(lanes, np.float32),
            previous_action=spaces.zeros(policy.model_action_space, lanes),
            terminated=no,
            overridden=no,
        )

    def write(self, inputs: Inputs, before: Transition | None, message: pb.Arrays) -> None:
        row = self._blank._replace(
            observation=self._newest(inputs.observation),
            action_mask=inputs.action_mask,
            first=inputs.first,
            valid=inputs.valid,
            reward=inputs.reward,
        )
        if before:
            overridden = self._blank.overridden.copy()
            overridden[list(before.step.executed)] = True
            row = row._replace(
                previous_action=before.outputs.action,
                terminated=before.step.terminated,
                overridden=overridden,
            )
        row = _cast(row, self._blank)
        self._check(row)
        _write(row, message)

    def read(self, message: pb.Arrays) -> Row:
        row = Row(*_read(message, self._blank))
        self._check(row)
        return row

    def write_actions(self, actions: Tree, message: pb.Arrays) -> None:
        _write(_cast(actions, self._blank.previous_action), message)

    def read_actions(self, message: pb.Arrays) -> Tree:
        return _read(message, self._blank.previous_action)

    def _check(self, row: Row) -> None:
        self._checkers[0](row.observation)
        self._checkers[1](row.previous_action)
        if not np.isfinite(row.reward).all():
            raise ValueError("reward is not finite in single precision")

    def _newest(self, observation: Tree) -> Tree:
        return optree.tree_map(
            lambda depth, leaf: leaf[:, -1] if depth > 1 else leaf, self.depths, observation
        )


def halve(envs: int, halves: bool) -> list[int]:
    """How many environments each half has, or the one group if there are no `halves`."""
    return [envs - envs // 2, envs // 2] if halves else [envs]


def _cast(tree: Any, like: Any) -> Any:
    return optree.tree_map(lambda leaf, example: np.asarray(leaf, example.dtype), tree, like)


def _write(tree: Any, message: pb.Arrays) -> None:
    for leaf in optree.tree_leaves(tree):
        arrays.write(leaf, message.arrays.add())


def _read(message: pb.Arrays, like: Any) -> Any:
    examples, structure = optree.tree_flatten(like)
    if len(message.arrays) != len(examples):
        raise ValueError(f"expected {len(examples)} arrays, not {len(message.arrays)}")
    pairs = zip(message.arrays, examples, strict=True)
    return structure.unflatten([arrays.view_like(*pair).copy() for pair in pairs])
