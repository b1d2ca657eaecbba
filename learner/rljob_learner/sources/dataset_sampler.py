"""Drawing windows of steps from a dataset, and putting them through a policy's connectors."""

from collections.abc import Callable

import numpy as np
import optree

from rljob import spaces
from rljob.connectors import Inputs, Memory, Outputs
from rljob.connectors.observations import AddPreviousAction, RememberState, StackFrames
from rljob.connectors.pipelines import FORGETFUL
from rljob.data.datasets.step_file import Rows, StepFile
from rljob.data.unroll import Unroll
from rljob.errors import InputError
from rljob.policies.torch_policy import TorchPolicy
from rljob.spaces import Tree

CONNECTOR_HISTORY = 64
"""The steps that a connector of the user's is shown before each that is drawn."""
_HELD_OUT_STEPS, _HELD_OUT_BYTES = 8192, 2**24
_CHUNK_BYTES = 2**22
_MOST_BATCHES = 32
_REMEMBERING = (StackFrames, AddPreviousAction, RememberState)


class Sampler:
    def __init__(
        self, file: StepFile, policy: TorchPolicy, seed: int, most_batches: int = 1
    ) -> None:
        self._file, self.policy, self._seed = file, policy, seed
        settings, self._pipeline = policy.algorithm.settings, policy.agent_pipeline
        self._steps = settings.unroll_length if policy.spec.model.recurrent else 1
        self._lanes = max(1, settings.batch_size // self._steps)
        self.batch_steps = self._lanes * self._steps
        self._history = sum(map(_history, self._pipeline.connectors))
        batch_bytes = file.row_bytes * self._lanes * (self._history + self._steps + 1)
        self._batches = max(1, min(most_batches, _CHUNK_BYTES // batch_bytes, _MOST_BATCHES))
        self._drawn: tuple[int, Unroll] | None = None
        if file.held_out_steps == file.steps:
            raise InputError("dataset.heldOut leaves no step to train on")
        check_history(file, policy)

    def learn_statistics(self) -> None:
        """Shows the connectors each step that is trained on."""
        file, pipeline = self._file, self._pipeline
        length = max(1, _CHUNK_BYTES // file.row_bytes)
        for start in range(0, file.rows, length) if pipeline.statistics() else ():
            chunk = file.read(np.array([start]), min(length, file.rows - start))
            rows = Rows(*optree.tree_map(lambda leaf: leaf[:, 0], chunk))
            inputs = Inputs(rows.observation, rows.reward, rows.valid, rows.valid & ~rows.held_out)
            pipeline(inputs, Memory(), learn=True)
            pipeline.merge_statistics(pipeline.take_observed())

    def batches(self, update: int, most: int) -> Unroll:
        """Up to `most`, for that update and those after it, side by side.

        An update's batch follows from the seed, so a resumed run draws what it would have.
        """
        block, place = divmod(update, self._batches)
        if self._drawn is None or self._drawn[0] != block:
            random = np.random.default_rng([self._seed, 0, block])
            self._drawn = (block, self._draw(random, self._batches * self._lanes, held_out=False))
        return self._drawn[1].select(slice(place * self._lanes, (place + most) * self._lanes))

    def held_out(self) -> list[Unroll]:
        file, random = self._file, np.random.default_rng([self._seed, 1])
        steps = min(_HELD_OUT_STEPS, _HELD_OUT_BYTES // file.row_bytes, 4 * file.held_out_steps)
        count = -(-steps // (self._steps * self._lanes))
        return [self._draw(random, self._lanes, held_out=True) for _ in range(count)]

    def _draw(self, random: np.random.Generator, width: int, held_out: bool) -> Unroll:
        file, history, kept, missing = self._file, self._history, [], width
        wanted = file.held_out_steps if held_out else file.steps - file.held_out_steps
        while missing > 0:
            count = min(2 * width, int(missing * file.rows / wanted * 1.05) + 8)
            starts = random.integers(1 - self._steps, file.rows, count)
            rows = file.read(starts - history, history + self._steps + 1)
            trained = self._trained(rows, held_out)
            lanes = np.flatnonzero(trained[:-1].any(axis=0))[:missing]
            kept.append(optree.tree_map(lambda leaf, i=lanes: leaf.take(i, 1), (rows, trained)))
            missing -= len(lanes)
        joined = (
            optree.tree_map(lambda *each: np.concatenate(each, 1), *kept) if kept[1:] else kept[0]
        )
        return self._unroll(*joined)

    def _trained(self, rows: Rows, held_out: bool) -> np.ndarray:
        """An LSTM starts from zeros, so in mid-episode it gets half of the window to catch up."""
        own = slice(self._history, None)
        trained: np.ndarray = rows.valid[own] & (rows.held_out[own] == held_out)
        if burn_in := self._steps // 2:
            trained[:burn_in] &= np.logical_or.accumulate(rows.first[own][:burn_in])
        return trained

    def _unroll(self, rows: Rows, trained: np.ndarray) -> Unroll:
        actions, history = model_actions(self.policy, rows.action), self._history
        inputs = self._connected(rows, actions)
        return Unroll(
            observation=inputs.observation,
            action_mask=inputs.action_mask,
            first=rows.first[history:],
            valid=trained,
            previous_action=optree.tree_map(lambda a: np.roll(a, 1, 0)[history:], actions),
            previous_reward=inputs.reward.astype(np.float32),
            terminated=rows.terminated[history:-1],
            overridden=np.zeros_like(trained[:-1]),
            extras={"has_outcome": rows.has_outcome[history:-1]},
            state=None,
        )

    def _connected(self, rows: Rows, actions: Tree) -> Inputs:
        pipeline, memory = self._pipeline, Memory()
        raw = Inputs(rows.observation, rows.reward, rows.first, rows.valid)
        if not pipeline.has_memory:
            flat = optree.tree_map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), raw)
            return Inputs(*optree.tree_map(_with_axes(rows.first.shape), pipeline(flat, memory)))
        each = []
        for time in range(len(rows.first)):
            now, action = optree.tree_map(lambda leaf, t=time: leaf[t], (raw, actions))
            inputs = pipeline(now._replace(first=now.first | (time == 0)), memory)
            pipeline.remember(Outputs(action), memory)
            each.append(inputs._replace(previous_action=None))
        return Inputs(*optree.tree_map(lambda *leaves: np.stack(leaves), *each[self._history :]))


def check_history(file: StepFile, policy: TorchPolicy) -> None:
    """Shuffled transitions serve any policy but one that remembers."""
    built_in = (c for c in policy.agent_pipeline.connectors if type(c) in _REMEMBERING)
    if file.disorder and (policy.spec.model.recurrent or any(map(_history, built_in))):
        raise InputError(
            "the policy remembers earlier steps, but most rows of the dataset do not follow from "
            f"the row before: {file.disorder}"
        )


def model_actions(policy: TorchPolicy, actions: Tree) -> Tree:
    """Logged actions [T, B, ...] in the model's units."""
    axes = optree.tree_leaves(actions)[0].shape[:2]
    flat = optree.tree_map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), actions)
    return optree.tree_map(
        lambda part, leaf: _with_axes(axes)(leaf.astype(part.dtype)),
        spaces.as_tree(policy.model_action_space),
        policy.action_pipeline.invert(flat),
    )


def _with_axes(axes: tuple[int, ...]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda leaf: leaf.reshape(*axes, *leaf.shape[1:])


def _history(connector: object) -> int:
    """How many earlier rows its result depends on."""
    if type(connector) is StackFrames:
        return int(max(optree.tree_leaves(connector.depths))) - 1
    if type(connector) in _REMEMBERING:
        return 1
    return 0 if type(connector) in FORGETFUL else CONNECTOR_HISTORY
