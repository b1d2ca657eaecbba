"""The sizes of unrolls that a manifest leaves open, and refusing a job that cannot fit."""

import math
from collections.abc import Mapping
from typing import Any

import optree
from gymnasium import Space
from gymnasium.spaces import Box

from rljob import spaces
from rljob._runtime.machine import limits
from rljob.algorithms import base as algorithms
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError
from rljob.networks.torsos import picture_parts
from rljob.policies.spec import PolicySpec
from rljob.policies.torch_policy import TorchPolicy
from rljob.spec.job import Spec
from rljob.spec.sections.agents import Model

# A message may take 256 MiB.
_UNROLL_BYTES = 200 * 2**20
_SMALL_UNROLL_BYTES = 2**20
# The weights, their gradient, Adam's two moments, and the copies that are published and saved.
_COPIES_OF_WEIGHTS = 6
# As it is stored, and as the network takes it.
_COPIES_OF_BATCH = 2


def with_unroll_length(
    spec: Spec, agents: Mapping[str, AgentSpaces], stored: Mapping[str, PolicySpec]
) -> Spec:
    """A few lanes get unrolls of as many steps as the usual lanes have, since each has a cost.

    A run that carries on keeps its length, which its saved replay has.
    """
    settings: Any = spec.algorithm.settings
    if settings.unroll_length is not None:
        return spec

    def with_length(length: int) -> Spec:
        changed = settings.changed(unroll_length=length)
        return spec.changed(algorithm=spec.algorithm.with_settings(changed))

    length = settings.usual_unroll_length
    if earlier := [each.algorithm.settings for each in stored.values() if not each.frozen]:
        return with_length(earlier[0].unroll_length or length)
    usual = with_length(length)
    row = max(_observation_bytes(each.observation) for each in agents.values())
    wanted = min(
        _usual_lanes(usual, algorithms.load(usual.algorithm)), _SMALL_UNROLL_BYTES // (length * row)
    )
    lanes = (spec.actors.envs_per_actor or wanted or 1) * spec.lanes_per_env(len(agents))
    return with_length(length * max(1, wanted // lanes))


def _usual_lanes(spec: Spec, algorithm: algorithms.Algorithm) -> int:
    """The algorithm's choice, or fewer if a replay has no room for as many."""
    actors = max(1, spec.actors.most)
    # Half of the most, so that nearly all of a replay can be sampled.
    in_replay = (algorithm.most_lanes(spec.algorithm.settings) or math.inf) / actors / 2
    return int(min(algorithm.lanes_per_actor(), in_replay))


def usual_envs(spec: Spec) -> int:
    """What `default_envs` gives for one agent with small observations."""
    small = {"": AgentSpaces(Box(0, 1), Box(0, 1))}
    spec = with_unroll_length(spec, small, {})
    return max(1, _usual_lanes(spec, algorithms.load(spec.algorithm)))


def default_envs(spec: Spec, policy: TorchPolicy) -> int:
    """Those of the usual lanes, or of fewer if a message has no room for as many."""
    settings = spec.algorithm.settings
    frames = optree.tree_leaves(policy.agent_pipeline.stacked_frames())
    parts = spaces.parts(policy.network_spec.observation_space)
    row = sum(_observation_bytes(part) // k for part, k in zip(parts, frames, strict=True))
    in_message = _UNROLL_BYTES / max(1, row * (settings.unroll_length + max(frames)))
    lanes = int(min(_usual_lanes(spec, policy.algorithm), in_message))
    return max(1, lanes // spec.lanes_per_env(len(policy.group.agents)))


def _observation_bytes(space: Space) -> int:
    return sum(
        math.prod(part.shape or ()) * (part.dtype.itemsize or 1) for part in spaces.parts(space)
    )


def check_memory(spec: Spec, model: Model, space: Space) -> None:
    """The estimate is on the low side, so that nothing is refused which would have run."""
    parts = spaces.parts(space)
    pictures = picture_parts(model.torso, parts)
    inputs = sum(
        math.prod(part.shape) if isinstance(part, Box) else sum(spaces.choices(part))
        for index, part in enumerate(parts)
        if index not in pictures and not isinstance(part, spaces.Entities)
    )
    width = 0 if ":" in model.torso else next(iter(model.hidden_sizes or ()), 0)
    weights = 4 * inputs * width * _COPIES_OF_WEIGHTS
    batch_size = spec.algorithm.settings.share(spec.learner.replicas).batch_size
    batch = batch_size * max(
        _COPIES_OF_BATCH * _observation_bytes(space) * (not pictures), 4 * inputs
    )
    if weights + batch > (free := limits.free_memory()):
        raise InputError(
            f"an observation has {inputs:,} numbers, so the first layer needs "
            f"{weights / 2**30:.1f} GiB and a batch {batch / 2**30:.1f} GiB, but the learner has "
            f"{free / 2**30:.1f} GiB left: observe less, lower batchSize or the first of "
            "model.hiddenSizes, or raise the memory limit"
        )
