"""Standardising observations inside a network."""

from typing import Any

import numpy as np
import optree
from gymnasium.spaces import Box
from torch import nn

from rljob import spaces
from rljob.connectors.running import SETTLED_SAMPLES, Moments, Scaling, needs_normalizing
from rljob.networks.backbone import NetworkSpec
from rljob.networks.layers.running import RunningScale
from rljob.networks.torsos import picture_parts
from rljob.spaces import Tree


class Standardizer(nn.Module):
    """For algorithms with a replay, which then holds raw values that never go out of date."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        parts, structure = optree.tree_flatten(spaces.as_tree(spec.observation_space))
        pictures = picture_parts(spec.model.torso, parts)
        scaling = spec.scaling or Scaling()
        self._indices = [
            index
            for index, part in enumerate(parts)
            if (needs_normalizing(part) and index not in pictures)
            or (spec.standardizes_tables and spaces.is_table(part, spec.model.torso))
            or (spec.scaling and needs_normalizing(part, scaling.images))
        ]
        for index in self._indices:
            parts[index] = Box(-scaling.clip, scaling.clip, parts[index].shape)
        self.spec = spec._replace(observation_space=spaces.from_tree(structure.unflatten(parts)))
        """For the layers after this one."""
        self.parts = nn.ModuleList(
            RunningScale(parts[index].shape, scaling, spec.any_scale) for index in self._indices
        )

    def forward(self, observation: Tree) -> Tree:
        leaves, structure = optree.tree_flatten(observation)
        for index, part in zip(self._indices, self.parts, strict=True):
            leaves[index] = part(leaves[index])
        return structure.unflatten(leaves)

    def moments(self) -> dict[int, Moments]:
        """Views of them, by the part's place in the observation. It must be on the CPU."""
        return {
            index: Moments(*(each.numpy() for each in part.buffers()))
            for index, part in zip(self._indices, self.parts, strict=True)
        }

    def switch_off(self) -> None:
        """For observations that a connector has standardised. Its first moments change nothing."""
        part: Any
        for part in self.parts:
            part.samples.fill_(SETTLED_SAMPLES)

    def observe(self, observation: Tree, valid: np.ndarray) -> None:
        """Takes an unroll's observations, as arrays."""
        leaves = optree.tree_leaves(observation)
        part: Any
        for index, part in zip(self._indices, self.parts, strict=True):
            part.observe(leaves[index][-len(valid) :][valid])
