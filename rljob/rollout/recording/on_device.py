"""Traced lanes whose observations come as tensors, and never leave their device."""

from typing import Any

import numpy as np
import optree
import torch

from rljob.connectors.running import Moments
from rljob.data.unroll import Unroll
from rljob.data.unroll_builder import Row, UnrollBuilder
from rljob.data.unroll_spec import UnrollSpec
from rljob.envs.vectors.tensors import as_arrays
from rljob.errors import TrainingError
from rljob.policies.acting.steps import copy_into
from rljob.policies.torch_policy import TorchPolicy
from rljob.rollout.recording.traced import TracedLanes, is_traceable
from rljob.spaces import Tree


def can_stay(policy: TorchPolicy) -> bool:
    depths = optree.tree_leaves(policy.agent_pipeline.stacked_frames())
    return policy.device.type != "cpu" and max(depths) == 1 and is_traceable(policy)


class DeviceLanes(TracedLanes):
    """Its unrolls have tensors as their observations. All else is small, and on the host."""

    def begin(self) -> None:
        super().begin()
        self._rows = optree.tree_map(lambda t: t.new_empty(self._length, *t.shape), self._latest)

    def answer(self) -> Tree:
        self._keep_row()
        return super().answer()

    def _make_builder(self, unroll_spec: UnrollSpec, learned: Any) -> UnrollBuilder:
        self._length = unroll_spec.steps + 1
        first_row = optree.tree_map(lambda leaf: leaf[0], unroll_spec.example.observation)
        self._examples = first_row, learned
        return UnrollBuilder(unroll_spec.without_observations())

    def _observation_tensors(self, observation: Tree, learned: Any, row: Row) -> tuple[Any, ...]:
        self._latest = self._mirrors.private(self._examples)
        return self._mirrors.private(observation), *self._latest

    def _put_observation(self, observation: Tree) -> None:
        copy_into(self._given.observation, observation)

    def _connected_observation(self) -> Tree:
        return as_arrays(self._latest[0])

    def _take(self, first_unlearned: int) -> Unroll:
        self._keep_row()
        (unroll, _), (observation, learned) = self.builder.take(), self._rows
        valid = unroll.valid.copy()
        valid[:first_unlearned] = False
        weights = torch.from_numpy(valid.ravel()).to(self._policy.device, non_blocking=True)
        for connector, parts in zip(self._learning, learned, strict=True):
            connector.observe_moments([_moments(part, weights, valid.sum()) for part in parts])
        if not all(leaf.isfinite().all() for leaf in optree.tree_leaves(observation)):
            raise TrainingError(f"policy {self._policy.spec.name}: an observation is not finite")
        return unroll._replace(observation=observation)

    def _keep_row(self) -> None:
        optree.tree_map_(lambda rows, now: rows[self._time].copy_(now), self._rows, self._latest)


def _moments(rows: torch.Tensor, valid: torch.Tensor, count: int) -> Moments:
    """Of the valid ones among rows [T, B, ...]."""
    values = rows.flatten(0, 1).double()
    weights = valid.view(-1, *[1] * (values.ndim - 1)) / values.new_full((), max(1, count))
    mean = (values * weights).sum(0)
    variance = ((values - mean).square() * weights).sum(0)
    return Moments(np.array(float(count)), *as_arrays((mean, variance)))
