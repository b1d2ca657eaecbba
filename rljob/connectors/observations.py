"""The agent connectors that learn nothing."""

import functools
import re
import zlib
from typing import Annotated, Any, Literal

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text
from pydantic import Field

from rljob import spaces
from rljob._runtime.imports import import_object
from rljob.connectors.base import AgentConnector, Context, Inputs, Outputs, model_action_space
from rljob.connectors.registry import checked_parameters, register
from rljob.errors import InputError
from rljob.spaces import Tokens, Tree
from rljob.spec.section import ImportPath

_CHOICES = (Discrete, MultiDiscrete)
_PREVIOUS_ACTION = "previous_action"


@register
class ClipRewards(AgentConnector):
    """Bounds the rewards that are trained on. Reported returns stay the environment's own."""

    keeps_frames = True

    @checked_parameters
    def __init__(
        self,
        context: Context,
        limit: Annotated[float, Field(gt=0)] = 1.0,
        mode: Literal["clip", "softAsymmetric"] = "clip",
    ) -> None:
        super().__init__(context)
        self._limit, self._mode = limit, mode

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        if self._mode == "clip":
            return inputs._replace(reward=np.clip(inputs.reward, -self._limit, self._limit))
        squashed = 5 * self._limit * np.tanh(inputs.reward / (5 * self._limit))
        return inputs._replace(reward=np.where(squashed < 0, 0.3 * squashed, squashed))


@register
class EncodeObservations(AgentConnector):
    """Gives each part the form that networks take, and keeps the nesting.

    With `double`, a Box that is no image and that single precision would round becomes `float64`.
    """

    keeps_frames = True

    @checked_parameters
    def __init__(
        self,
        context: Context,
        words: Annotated[int, Field(ge=1, le=65_536)] = 64,
        buckets: Annotated[int, Field(ge=1, le=2**24)] = 1000,
        double: bool | None = None,
    ) -> None:
        super().__init__(context)
        self._words, self._buckets, self._double = words, buckets, double
        self._before = spaces.as_tree(context.observation_space)
        self._after = optree.tree_map(self._encoded_space, self._before)
        self.observation_space = spaces.from_tree(self._after)

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        encoded = optree.tree_map(_encode, self._before, self._after, inputs.observation)
        return inputs._replace(observation=encoded)

    def _encoded_space(self, part: Any) -> Space:
        if isinstance(part, Text):
            return Tokens(max(1, min(part.max_length, self._words)), self._buckets)
        if isinstance(part, Discrete):
            return Discrete(int(part.n))
        if isinstance(part, MultiDiscrete):
            return MultiDiscrete(part.nvec)
        if self._double and needs_double(part):
            return Box(part.low.astype(np.float64), part.high.astype(np.float64), dtype=np.float64)
        if type(part) is Box and part.dtype not in (np.uint8, np.float32):
            with np.errstate(over="ignore"):
                return Box(part.low.astype(np.float32), part.high.astype(np.float32))
        space: Space = part
        return space


def needs_double(part: Any) -> bool:
    return (
        type(part) is Box and not spaces.is_image(part) and not np.can_cast(part.dtype, np.float32)
    )


def _encode(before: Any, after: Any, batch: np.ndarray) -> np.ndarray:
    if isinstance(before, Text):
        return np.array(list(map(tokenizer(after.shape[0], after.buckets), batch)))
    if isinstance(before, _CHOICES):
        batch = batch - before.start
    return np.asarray(batch, after.dtype)


@functools.cache
def tokenizer(words: int, buckets: int) -> Any:
    @functools.lru_cache(maxsize=4096)
    def tokenize(text: str) -> np.ndarray:
        tokens = np.zeros(words, np.int32)
        for index, word in enumerate(re.findall(r"\w+|[^\w\s]", text)[:words]):
            # Unlike `hash`, a checksum is the same in every process.
            tokens[index] = 1 + zlib.crc32(word.encode(errors="replace")) % buckets
        return tokens

    return tokenize


@register
class FlattenObservations(AgentConnector):
    """Joins all parts into one vector, with each discrete choice one-hot."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._parts = spaces.parts(context.observation_space)
        if any(isinstance(part, Text | Tokens) for part in self._parts):
            raise InputError("FlattenObservations cannot flatten Text")
        size = sum(sum(spaces.choices(part)) or int(np.prod(part.shape)) for part in self._parts)
        self.observation_space = Box(-np.inf, np.inf, (size,))

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        columns = []
        for part, leaf in zip(self._parts, optree.tree_leaves(inputs.observation), strict=True):
            if sizes := spaces.choices(part):
                chosen = (leaf - part.start).reshape(len(leaf), -1)
                columns += [chosen[:, [i]] == np.arange(size) for i, size in enumerate(sizes)]
            else:
                columns.append(leaf.reshape(len(leaf), -1))
        return inputs._replace(observation=np.concatenate(columns, axis=1, dtype=np.float32))


@register
class StackFrames(AgentConnector):
    """Shows each Box with its latest values, oldest first. An episode's first one fills it."""

    @checked_parameters
    def __init__(self, context: Context, frames: Annotated[int, Field(ge=2, le=256)] = 4) -> None:
        super().__init__(context)
        tree = spaces.as_tree(context.observation_space)
        self.depths = optree.tree_map(lambda part: frames if type(part) is Box else 1, tree)
        if frames not in optree.tree_leaves(self.depths):
            raise InputError(f"StackFrames needs a Box, and there is none in {context[0]}")

        def stacked(part: Any, depth: int) -> Any:
            if depth == 1:
                return part
            return Box(
                np.stack([part.low] * depth), np.stack([part.high] * depth), dtype=part.dtype
            )

        self.observation_space = spaces.from_tree(optree.tree_map(stacked, tree, self.depths))

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        push = functools.partial(push_frame, inputs.first)
        memory["stacks"] = optree.tree_map(push, self.depths, inputs.observation, *memory.values())
        return inputs._replace(observation=memory["stacks"])


def push_frame(
    first: np.ndarray, depth: int, frame: np.ndarray, stack: np.ndarray | None = None
) -> np.ndarray:
    if depth == 1:
        return frame
    frame = frame[:, None]
    if stack is None:
        return frame.repeat(depth, axis=1)
    stack = np.concatenate([stack[:, 1:], frame], axis=1)
    stack[first] = frame[first]
    return stack


def forget(first: np.ndarray, past: Any) -> Any:
    """With zeros in the lanes where an episode begins."""

    def cleared(leaf: np.ndarray) -> np.ndarray:
        leaf = leaf.copy()
        leaf[first] = 0
        return leaf

    return optree.tree_map(cleared, past) if first.any() else past


@register
class RememberState(AgentConnector):
    """Adds the recurrent state and the previous action, which are zero when an episode begins."""

    keeps_frames = True

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        return inputs._replace(**forget(inputs.first, memory))

    def remember(self, outputs: Outputs, memory: dict[str, Any]) -> None:
        memory.update(state=outputs.state, previous_action=outputs.action)


@register
class AddPreviousAction(AgentConnector):
    """Shows the last action in the model's units, or zeros when an episode begins."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        own = context.observation_space
        if isinstance(own, Dict) and _PREVIOUS_ACTION in own.spaces:
            raise InputError(f"AddPreviousAction: the observation has {_PREVIOUS_ACTION} already")
        self._actions = model_action_space(context.action_space)
        self.observation_space = spaces.from_tree(
            with_previous_action(spaces.as_tree(own), spaces.as_tree(self._actions))
        )

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        action = memory["action"] if memory else spaces.zeros(self._actions, len(inputs.first))
        action = forget(inputs.first, action)
        return inputs._replace(observation=with_previous_action(inputs.observation, action))

    def remember(self, outputs: Outputs, memory: dict[str, Any]) -> None:
        memory["action"] = optree.tree_map(np.copy, outputs.action)


def with_previous_action(observation: Tree, action: Tree) -> Tree:
    """A Dict keeps its keys, since a central critic looks for the game's state among them."""
    parts = observation if isinstance(observation, dict) else {"observation": observation}
    return parts | {_PREVIOUS_ACTION: action}


@register
class MapObservations(AgentConnector):
    """Calls `function` on each batch of observations.

    `space` names a function from the old observation space to the new one. Without it, the new
    one is an unbounded Box for each array that `function` returns.
    """

    @checked_parameters
    def __init__(
        self, context: Context, function: ImportPath, space: ImportPath | None = None
    ) -> None:
        super().__init__(context)
        self._name, self._function = function, import_object(function)
        if space:
            self.observation_space = import_object(space)(context.observation_space)
            spaces.to_json(self.observation_space)
        else:
            with np.errstate(all="ignore"):
                example = self._function(spaces.zeros(context.observation_space, 2))
            self.observation_space = spaces.from_tree(optree.tree_map(_space_like, example))

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        # A copy, since a function that works in place would change an earlier connector's memory.
        result = self._function(optree.tree_map(np.copy, inputs.observation))
        try:
            batch = spaces.conform(self.observation_space, result, len(inputs.first), "its result")
        except ValueError as error:
            raise InputError(f"MapObservations with {self._name}: {error}") from None
        return inputs._replace(observation=batch)


def _space_like(batch: Any) -> Space:
    if not isinstance(batch, np.ndarray) or batch.shape[:1] != (2,) or batch.dtype == object:
        raise InputError(
            "MapObservations: the function must return arrays of numbers with a row per lane, "
            "or `space` must say what it returns"
        )
    if batch.dtype == np.uint8:
        return Box(0, 255, batch.shape[1:], np.uint8)
    return Box(-np.inf, np.inf, batch.shape[1:])
