"""The agent connectors that learn nothing."""

import functools
import operator
import re
import zlib
from typing import Annotated, Any, Literal

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text
from pydantic import Field

from rljob import spaces
from rljob._runtime.user_code.imports import import_object
from rljob.connectors import arrays
from rljob.connectors.arrays import Constants
from rljob.connectors.base import AgentConnector, Context, Inputs, Outputs, model_action_space
from rljob.connectors.registry import checked_parameters, register
from rljob.errors import InputError
from rljob.spaces import Tokens, Tree
from rljob.spec.sections.base import ImportPath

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
        xp = arrays.library(inputs.reward)
        if self._mode == "clip":
            return inputs._replace(reward=xp.clip(inputs.reward, -self._limit, self._limit))
        squashed = 5 * self._limit * xp.tanh(inputs.reward / (5 * self._limit))
        return inputs._replace(reward=xp.where(squashed < 0, 0.3 * squashed, squashed))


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
        before = spaces.as_tree(context.observation_space)
        after = optree.tree_map(self.encoded_space, before)
        self._encoders = optree.tree_map(_Encoder, before, after)
        self.observation_space = spaces.from_tree(after)

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        encoded = optree.tree_map(operator.call, self._encoders, inputs.observation)
        return inputs._replace(observation=encoded)

    def encoded_space(self, part: Any) -> Space:
        if isinstance(part, Text):
            return Tokens(max(1, min(part.max_length, self._words)), self._buckets)
        if isinstance(part, _CHOICES):
            return model_action_space(part)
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


class _Encoder:
    def __init__(self, before: Any, after: Any) -> None:
        self._after, self._is_text = after, isinstance(before, Text)
        shifted = isinstance(before, _CHOICES) and np.any(before.start)
        self._start = Constants(before.start, dtype=np.int64) if shifted else None

    def __call__(self, batch: Any) -> Any:
        """Text in a tensor has come as its tokens."""
        after = self._after
        if self._is_text and not arrays.is_tensor(batch):
            return np.array(list(map(tokenizer(after.shape[0], after.buckets), batch)))
        batch = arrays.cast(batch, after.dtype)
        return batch - self._start.like(batch)[0] if self._start else batch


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
class MaskAbsentEntities(AgentConnector):
    """Allows only the choices of those entities under `key` that are there, or else the first."""

    keeps_frames = True

    @checked_parameters
    def __init__(self, context: Context, key: str) -> None:
        super().__init__(context)
        if not isinstance(context.action_space, Discrete):
            raise InputError(f"model.pointer needs a Discrete action, not {context.action_space}")
        self._place, part = spaces.entities_at(context.observation_space, key)
        self.limit, self._first = part.limit, Constants(np.arange(part.limit) == 0, dtype=bool)

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        table = optree.tree_leaves(inputs.observation)[self._place]
        mask = table[:, : self.limit, 0] != 0
        if (given := inputs.action_mask) is not None:
            count, xp = min(self.limit, given.shape[1]), arrays.library(mask)
            both = xp.concatenate([mask[:, :count] & given[:, :count], mask[:, count:] & False], 1)
            mask = both | (mask & ~both.any(-1)[:, None])
        first = self._first.like(mask)[0]
        return inputs._replace(action_mask=mask | (first & ~mask.any(-1)[:, None]))


@register
class FlattenObservations(AgentConnector):
    """Joins all parts into one vector, with each discrete choice one-hot."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        parts = spaces.parts(context.observation_space)
        if any(isinstance(part, Text | Tokens) for part in parts):
            raise InputError("FlattenObservations cannot flatten Text")
        size = sum(sum(spaces.choices(part)) or int(np.prod(part.shape)) for part in parts)
        self.observation_space = Box(-np.inf, np.inf, (size,))
        self._choices = list(map(_values_of_choices, parts))

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        columns, leaves = [], optree.tree_leaves(inputs.observation)
        for choices, leaf in zip(self._choices, leaves, strict=True):
            flat = arrays.cast(leaf.reshape(leaf.shape[0], -1), np.int64 if choices else np.float32)
            one_hot = [flat[:, i, None] == each.like(flat)[0] for i, each in enumerate(choices)]
            columns += one_hot or [flat]
        floats = [arrays.cast(column, np.float32) for column in columns]
        return inputs._replace(observation=arrays.library(floats[0]).concatenate(floats, 1))


def _values_of_choices(part: Any) -> list[Constants]:
    each = zip(np.ravel(getattr(part, "start", 0)).tolist(), spaces.choices(part), strict=False)
    return [Constants(range(start, start + size), dtype=np.int64) for start, size in each]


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
            low, high = np.stack([part.low] * depth), np.stack([part.high] * depth)
            return Box(low, high, dtype=part.dtype)

        self.observation_space = spaces.from_tree(optree.tree_map(stacked, tree, self.depths))

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        push = functools.partial(push_frame, inputs.first)
        memory["stacks"] = optree.tree_map(push, self.depths, inputs.observation, *memory.values())
        return inputs._replace(observation=memory["stacks"])


def push_frame(first: Any, depth: int, frame: Any, stack: Any = None) -> Any:
    if depth == 1:
        return frame
    xp, frame = arrays.library(frame), frame[:, None]
    if stack is None:
        return xp.concatenate([frame] * depth, 1)
    return arrays.with_lanes(xp.concatenate([stack[:, 1:], frame], 1), first, frame)


def newest_frames(depths: Tree, observation: Tree) -> Tree:
    """`depths` is what a pipeline's `stacked_frames` gives."""
    return optree.tree_map(lambda n, leaf: leaf[:, -1] if n > 1 else leaf, depths, observation)


def forget(first: Any, past: Any) -> Any:
    """With zeros in the lanes where an episode begins."""
    if arrays.is_tensor(first):
        return optree.tree_map(lambda leaf: arrays.with_lanes(leaf, first, 0), past)
    if not np.count_nonzero(first):
        return past
    return optree.tree_map(lambda leaf: arrays.with_lanes(leaf.copy(), first, 0), past)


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
        memory["action"] = optree.tree_map(arrays.copy, outputs.action)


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
