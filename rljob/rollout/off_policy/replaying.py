"""Showing a policy each row of a log, to learn what it would have done there."""

import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import optree
import torch
from gymnasium.spaces import Box, MultiBinary

from rljob import spaces
from rljob._runtime.user_code.isolation import single_precision
from rljob.connectors import Inputs, Memory
from rljob.data.datasets.step_file import Rows, StepFile
from rljob.networks.encoding.encoders import Flat, OneHot, plain_encoder
from rljob.policies.torch_policy import TorchPolicy, as_tensors
from rljob.spaces import Tree

MOST_NUMBERS = 512
"""Of an observation that a model of the values is fitted on."""
_DRAWS = 8
_CHUNK_BYTES, _MOST_ROWS, _MOST_LANES = 2**24, 16_384, 1024


class Replayed(NamedTuple):
    """Each has an entry for every row of the log. An action is a choice and some amounts."""

    seen: np.ndarray
    """[rows, numbers]: the policy's input, or nothing if that is too large or not all it knows."""
    choice: np.ndarray
    """A number for each combination of the logged action's discrete parts."""
    amounts: np.ndarray
    own_choices: np.ndarray
    """[rows, draws]: the policy's."""
    own_amounts: np.ndarray
    chance: np.ndarray
    """That the policy makes the logged choice. It is 1 if it also draws amounts."""


def replay(policy: TorchPolicy, file: StepFile, first: np.ndarray) -> Replayed:
    """`first` marks the rows at which episodes begin."""
    whole: Replayed | None = None
    with single_precision(), torch.inference_mode(), torch.random.fork_rng([]):
        torch.manual_seed(0)
        for places, part in _parts(policy, file, first):
            whole = whole or Replayed._make(_room(file.rows, each) for each in part)
            for array, values in zip(whole, part, strict=True):
                array[places] = values
    assert whole is not None
    return whole


def _parts(
    policy: TorchPolicy, file: StepFile, first: np.ndarray
) -> Iterator[tuple[np.ndarray, Replayed]]:
    """With a memory, lanes that each begin with an episode go through the log side by side."""
    reader, size = _Reader(policy), min(_MOST_ROWS, max(1, _CHUNK_BYTES // file.row_bytes))
    if not policy.agent_pipeline.has_memory:
        for start in range(0, file.rows, size):
            places = np.arange(start, min(start + size, file.rows))
            rows = file.read(places[:1], len(places))
            yield places, reader.step(optree.tree_map(lambda leaf: leaf[:, 0], rows))
        return
    begins = np.flatnonzero(first)
    starts = begins[:: -(-len(begins) // min(size, _MOST_LANES))]
    ends, length = np.r_[starts[1:], file.rows], max(1, size // len(starts))
    for offset in range(0, (ends - starts).max(), length):
        rows = file.read(starts + offset, length)
        for time in range(length):
            part = reader.step(optree.tree_map(lambda leaf, t=time: leaf[t], rows))
            inside = (places := starts + offset + time) < ends
            yield places[inside], Replayed._make(each[inside] for each in part)


class _Reader:
    def __init__(self, policy: TorchPolicy) -> None:
        self._policy, self._memory = policy, Memory()
        policy.acting.extras_are_read = policy.agent_pipeline.has_memory
        self._parts = spaces.parts(policy.model_action_space)
        self._is_discrete = not any(isinstance(part, Box) for part in self._parts)
        encoders = list(map(plain_encoder, spaces.parts(policy.agent_pipeline.observation_space)))
        is_plain = all(isinstance(each, Flat | OneHot) for each in encoders)
        is_small = sum(each.size for each in encoders) <= MOST_NUMBERS
        self._encoders = (
            encoders if is_plain and is_small and not policy.spec.model.recurrent else []
        )

    def step(self, rows: Rows) -> Replayed:
        policy, logged = self._policy, self._in_model_units(rows.action)
        raw = Inputs(rows.observation, rows.reward, rows.first, rows.valid)
        inputs = policy.agent_pipeline(raw, self._memory)
        outputs = policy.act(inputs, explore=False)
        policy.agent_pipeline.remember(outputs._replace(action=logged), self._memory)
        choice, amounts = self._split(logged)
        own_choice, own_amounts = self._split(self._as_executed(outputs.action))
        own_choices, chance = [own_choice], (own_choice == choice) | policy.explores
        tensors = as_tensors(inputs)
        if policy.explores and self._is_discrete:
            distribution, chance = (
                policy.acting.distribution(tensors),
                policy.propensities(inputs, logged),
            )
            for _ in range(_DRAWS - 1):
                drawn = optree.tree_map(lambda leaf: leaf.numpy()[0], distribution.sample())
                own_choices.append(self._split(drawn)[0])
        pairs = zip(self._encoders, optree.tree_leaves(tensors.observation), strict=False)
        seen = _joined([encode(leaf[0]).numpy() for encode, leaf in pairs], len(choice))
        return Replayed(seen, choice, amounts, np.stack(own_choices, 1), own_amounts, chance * 1.0)

    def _in_model_units(self, actions: Tree) -> Tree:
        parts, inverted = (
            self._policy.model_action_space,
            self._policy.action_pipeline.invert(actions),
        )
        return optree.tree_map(
            lambda p, leaf: leaf.astype(p.dtype), spaces.as_tree(parts), inverted
        )

    def _as_executed(self, actions: Tree) -> Tree:
        """A continuous action may be clipped or rounded on its way, as the logged ones were."""
        if self._is_discrete:
            return actions
        sent, space = self._policy.action_pipeline(actions), self._policy.group.action_space
        return self._in_model_units(spaces.stack(space, sent) if isinstance(sent, list) else sent)

    def _split(self, actions: Tree) -> tuple[np.ndarray, np.ndarray]:
        leaves = [leaf.reshape(len(leaf), -1) for leaf in optree.tree_leaves(actions)]
        choice, amounts = np.zeros(len(leaves[0]), np.int64), []
        for part, leaf in zip(self._parts, leaves, strict=True):
            if isinstance(part, Box):
                amounts.append(leaf)
                continue
            sizes = [2] * leaf.shape[1] if isinstance(part, MultiBinary) else spaces.choices(part)
            for size, column in zip(sizes, leaf.T, strict=True):
                # An odd factor loses no digit when the number wraps around.
                choice = choice * (size | 1) + column
        return choice, _joined(amounts, len(choice))


def _joined(columns: list[np.ndarray], rows: int) -> np.ndarray:
    return np.concatenate([np.empty((rows, 0)), *columns], 1, dtype=np.float32)


def _room(rows: int, example: np.ndarray) -> Any:
    """On disk, which the system then holds in memory only as far as there is room."""
    shape = (rows, *example.shape[1:])
    if not example[:1].size:
        return np.empty(shape, example.dtype)
    with tempfile.TemporaryFile() as file:
        # A write to a mapped file on a full disk would end the process.
        for _ in range(0, rows * example[:1].nbytes, _CHUNK_BYTES):
            file.write(bytes(min(_CHUNK_BYTES, rows * example[:1].nbytes)))
        file.flush()
        return np.asarray(np.memmap(file, example.dtype, "r+", shape=shape))
