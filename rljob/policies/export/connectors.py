"""The built-in connectors once more, on tensors, so that they can be traced."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import optree
import torch
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Text
from torch import Tensor

from rljob import spaces
from rljob.connectors import ActionConnector, AgentConnector, Inputs, actions, observations
from rljob.connectors.registry import name_of
from rljob.connectors.running import NormalizeObservations, floor
from rljob.errors import InputError
from rljob.spaces import Tree

Carry = Callable[[str, Callable[[Tensor | None], Tensor]], Tensor]
"""Takes a state's name, and a function from its last value, if there is one yet, to its next."""


def refusal(connector: AgentConnector | ActionConnector) -> InputError:
    function = connector.parameters.get("function")
    return InputError(
        f"the connector {name_of(connector)}{f' with {function}' if function else ''} is Python "
        "code, which an ONNX file cannot hold: use rljob serve, or move it into a torso"
    )


def observe(connector: AgentConnector, before: Space, inputs: Inputs, carry: Carry) -> Inputs:
    """`before` is the space that the connector was built on."""
    parts, settings, kind = spaces.parts(before), connector.parameters, type(connector)
    leaves, structure = optree.tree_flatten(inputs.observation)
    if kind is observations.ClipRewards:
        return inputs._replace(reward=_clipped(inputs.reward, settings["limit"], settings["mode"]))
    if kind is observations.FlattenObservations:
        return inputs._replace(observation=torch.cat(list(map(_flat, parts, leaves)), dim=1))
    if kind is observations.AddPreviousAction:
        both = observations.with_previous_action(inputs.observation, inputs.previous_action)
        return inputs._replace(observation=both)
    if kind is observations.EncodeObservations:
        leaves = list(map(_encoded, parts, spaces.parts(connector.observation_space), leaves))
    elif kind is NormalizeObservations:
        leaves = [_normalized(connector, index, leaf) for index, leaf in enumerate(leaves)]
    elif kind is observations.StackFrames:
        push = partial(_pushed, inputs.first, settings["frames"])
        leaves = [
            carry("frames", partial(push, leaf)) if type(part) is Box else leaf
            for part, leaf in zip(parts, leaves, strict=True)
        ]
    elif kind is not observations.RememberState:
        raise refusal(connector)
    return inputs._replace(observation=structure.unflatten(leaves))


def act(connector: ActionConnector, action: Tree) -> Tree:
    parts, kind = spaces.as_tree(connector.action_space), type(connector)
    if kind is actions.NormalizeActions:
        middle = connector(optree.tree_map(lambda part: np.zeros(part.shape), parts))
        top = connector(optree.tree_map(lambda part: np.ones(part.shape), parts))
        return optree.tree_map(_stretched, parts, action, middle, top)
    if kind is actions.ClipActions:
        return optree.tree_map(
            lambda p, leaf: _within(p, leaf) if isinstance(p, Box) else leaf, parts, action
        )
    if kind is actions.DecodeActions:
        return optree.tree_map(_decoded, parts, action)
    if kind in (actions.ToNumpy, actions.UnbatchActions, actions.ReadOnlyActions):
        return action
    raise refusal(connector)


def dtype_of(part: Any) -> torch.dtype:
    return torch.from_numpy(np.zeros(0, part.dtype)).dtype


def _constant(values: Any, dtype: Any = np.float64) -> Tensor:
    return torch.tensor(np.array(values, dtype))


def _clipped(reward: Tensor, limit: float, mode: str) -> Tensor:
    if mode == "clip":
        return reward.clamp(-limit, limit)
    squashed = 5 * limit * torch.tanh(reward / (5 * limit))
    return torch.where(squashed < 0, 0.3 * squashed, squashed)


def _from_zero(part: Any, leaf: Tensor) -> Tensor:
    return leaf.long() - _constant(part.start, np.int64)


def _flat(part: Any, leaf: Tensor) -> Tensor:
    if not (sizes := spaces.choices(part)):
        return leaf.reshape(leaf.shape[0], -1).float()
    chosen = _from_zero(part, leaf).reshape(-1, len(sizes))
    each = [chosen[:, i, None] == torch.arange(size) for i, size in enumerate(sizes)]
    return torch.cat(each, dim=1).float()


def _encoded(before: Any, after: Any, leaf: Tensor) -> Tensor:
    """Text has come as its tokens."""
    if isinstance(before, Discrete | MultiDiscrete):
        return _from_zero(before, leaf)
    return leaf if isinstance(before, Text) else leaf.to(dtype_of(after))


def _normalized(connector: AgentConnector, index: int, leaf: Tensor) -> Tensor:
    statistics, settings = connector.statistics(), connector.parameters
    if (mean := statistics.get(f"{index}/mean")) is None:
        return leaf
    variance = statistics[f"{index}/variance"] + floor(mean, settings.get("epsilon"))
    standard = (leaf.double() - _constant(mean)) * _constant(1 / np.sqrt(variance))
    return standard.float().clamp(-settings["clip"], settings["clip"])


def _pushed(first: Tensor, depth: int, frame: Tensor, stack: Tensor | None) -> Tensor:
    filled = torch.stack([frame] * depth, dim=1)
    if stack is None:
        return filled
    begins = first.reshape(-1, *[1] * frame.ndim)
    moved = torch.cat([stack[:, 1:], frame[:, None]], dim=1)
    # ONNX Runtime chooses between values of only some types.
    wide = frame.dtype if frame.is_floating_point() or frame.dtype == torch.uint8 else torch.int64
    return torch.where(begins, filled.to(wide), moved.to(wide)).to(frame.dtype)


def _stretched(part: Any, leaf: Tensor, middle: np.ndarray, top: np.ndarray) -> Tensor:
    return _constant(middle) + _constant(top - middle) * leaf if isinstance(part, Box) else leaf


def _within(part: Box, leaf: Tensor) -> Tensor:
    return leaf.double().maximum(_constant(part.low)).minimum(_constant(part.high))


def _decoded(part: Any, leaf: Tensor) -> Tensor:
    if isinstance(part, Discrete | MultiDiscrete):
        leaf = leaf + _constant(part.start, np.int64)
    elif isinstance(part, Box) and part.dtype.kind != "f":
        leaf = _within(part, leaf.round())
    return leaf.to(dtype_of(part))
