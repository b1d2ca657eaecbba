"""Lanes whose connectors, network and sampling are one traced step."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import optree
import torch

from rljob import spaces
from rljob.connectors import Inputs, Memory, Outputs
from rljob.connectors.observations import newest_frames
from rljob.connectors.pipelines import TRACEABLE, with_mask_apart
from rljob.connectors.running import NormalizeObservations
from rljob.data.unroll import Unroll
from rljob.data.unroll_builder import ALL, Row, UnrollBuilder
from rljob.data.unroll_spec import UnrollSpec
from rljob.envs.batched.base import Step
from rljob.execution import Executor
from rljob.networks.encoding.buckets import Buckets
from rljob.policies.acting.steps import Mirrors, StaticActing, can_trace, copy_into
from rljob.policies.torch_policy import TorchPolicy
from rljob.rollout.local_act import LocalAct
from rljob.rollout.recording.lanes import Lanes, record_overrides, require_finite
from rljob.spaces import Tree

# torch has few operations for the others, and none for text.
_DTYPES = set(map(np.dtype, "?Bbhiqfd"))


def fits_one_step(policy: TorchPolicy) -> bool:
    """With images the network takes nearly all the time, and NumPy stacks frames faster."""
    has_images = any(map(spaces.is_image, spaces.parts(policy.group.observation_space)))
    return not has_images and is_traceable(policy)


def is_traceable(policy: TorchPolicy) -> bool:
    _, observation, action = policy.group
    return (
        can_trace(policy.acting)
        and all(type(each) in TRACEABLE for each in policy.agent_pipeline.connectors)
        and all(part.dtype in _DTYPES for part in spaces.parts(observation) + spaces.parts(action))
    )


class TracedLanes(Lanes):
    """The step reads the simulators' arrays, and writes the unroll's row and their actions.

    An unroll's last row is seen with one set of weights and acted on with the next, so the two
    halves of the step also exist apart.
    """

    builder: UnrollBuilder

    def __init__(self, act: LocalAct, unroll_spec: UnrollSpec, executor: Executor) -> None:
        self._act, self._policy = act, (policy := act.policy)
        lanes, pipeline = unroll_spec.lanes, policy.agent_pipeline
        self._depths = unroll_spec.depths
        self._learning = [c for c in pipeline.connectors if isinstance(c, NormalizeObservations)]
        actions = policy.action_pipeline.connectors
        inside = next((i for i, c in enumerate(actions) if type(c) not in TRACEABLE), len(actions))
        self._inside, self._outside = actions[:inside], actions[inside:]

        # The connectors take arrays too, and these show the shapes that the tensors need.
        observation, yes = spaces.zeros(policy.group.observation_space, lanes), np.ones(lanes, bool)
        state = optree.tree_map(lambda leaf: np.zeros_like(leaf[0]), unroll_spec.example.state)
        blank, memory = Inputs(observation, np.zeros(lanes), yes, yes), Memory()
        with np.errstate(all="ignore"):
            _, learned = self._connected(blank, memory)
            self.builder = self._make_builder(unroll_spec, learned)
            row, kept = self.builder.row, {i: dict(each) for i, each in memory.items()}
            pipeline.remember(Outputs(row.action, state), memory)
            seen, _ = self._connected(blank, memory)
            self._actions = optree.tree_map(np.array, self._decoded(row.action))

        self._mirrors, self._row = (mirrors := Mirrors(policy.device)), row
        given, newest, notes = self._observation_tensors(observation, learned, row)
        self._given = Inputs(given, *mirrors.read((row.reward, row.first, row.valid)))
        self._recorded = newest, mirrors.written(row.action_mask), notes
        self._chosen = mirrors.written((row.action, row.extras, self._actions))
        mirrors.written(row.reward)
        self._kept, self._state, self._seen = mirrors.private((kept, state, seen))
        self._acting = StaticActing(policy.acting, lanes, policy.device)
        self._executor, self._buckets = executor, Buckets(policy.group.observation_space)
        self._has_entities = bool(self._buckets)
        self._see = executor.step("seeing", self._see_only, compiles=False)
        self._make_steps()
        self._next, self._time, self._first_unlearned = self._whole, -1, 0
        self._last: Any = Step(*[None] * 7)  # type: ignore[arg-type]
        floats = [leaf for leaf in optree.tree_leaves(row.action) if leaf.dtype.kind == "f"]
        self._action_tests = list(map(spaces.finite_test, floats))
        self._on_cpu = policy.device.type == "cpu"
        self._is_plain = isinstance(self._actions, np.ndarray) and not self._outside

    @property
    def ignores_settings(self) -> bool:  # type: ignore[override]
        return self._whole.is_compiled and not self._outside

    def begin(self) -> None:
        self.builder.begin()
        self._acting.follow(self._act.positions)

    def see(self, step: Step) -> None:
        row, last = self._row, self._last
        if step.executed:
            self._override(step.executed)
        if type(step.observation) is np.ndarray:
            self._observation[...] = step.observation
        else:
            self._put_observation(step.observation)
        if self._has_entities and self._buckets.grows_for(step.observation):
            self._make_steps()
        row.reward[...] = step.reward
        # While no episode ends or begins, a batch gives the same arrays again.
        if not (step.valid is last.valid and step.first is last.first):
            row.first[...], row.valid[...] = step.first, step.valid
            row.terminated[...], self._last = step.terminated, step
        self._next = self._whole
        self._time += 1

    def ask(self) -> None:
        if self._on_cpu:
            self._next.run()
        else:
            self._mirrors.run(self._next.run)

    def answer(self) -> Tree:
        for is_finite in self._action_tests:
            if not is_finite():
                require_finite(self._policy, self._connected_observation(), self._row.action)
        self.builder.write(self._time)
        if self._is_plain:
            return self._actions.copy()
        actions = optree.tree_map(np.ndarray.copy, self._actions)
        for connector in self._outside:
            actions = connector(actions)
        return actions

    def finish(self) -> Unroll:
        self._mirrors.run(self._see.run)
        self.builder.write(self._time)
        if self._seen.state is not None:
            state = optree.tree_map(lambda leaf: leaf.cpu().numpy(), self._seen.state)
            self.builder.write_state(self._time, ALL, state)
        unroll = self._take(self._first_unlearned)
        self._next, self._time, self._first_unlearned = self._choose, 0, 1
        return unroll

    def _make_steps(self) -> None:
        self._whole = self._executor.step("acting", self._see_and_choose)
        self._choose = self._executor.step("choosing", self._choose_only, compiles=False)

    def _make_builder(self, unroll_spec: UnrollSpec, learned: Any) -> UnrollBuilder:
        return UnrollBuilder(unroll_spec, notes=learned)

    def _observation_tensors(self, observation: Tree, learned: Any, row: Row) -> tuple[Any, ...]:
        """Those that the step reads, and those that it writes the row's and the notes into."""
        # What is learned from is mostly the observation itself, which is then put straight there.
        noted = dict(
            zip(map(id, optree.tree_leaves(learned)), optree.tree_leaves(row.notes), strict=True)
        )
        self._observation = optree.tree_map(lambda leaf: noted.get(id(leaf), leaf), observation)
        self._parts, mirrors = optree.tree_leaves(self._observation), self._mirrors
        return mirrors.read(self._observation), *mirrors.written((row.observation, row.notes))

    def _put_observation(self, observation: Tree) -> None:
        for own, leaf in zip(self._parts, optree.tree_leaves(observation), strict=True):
            own[...] = leaf

    def _connected_observation(self) -> Tree:
        return self._row.observation

    def _take(self, first_unlearned: int) -> Unroll:
        unroll, learned = self.builder.take()
        rows = slice(first_unlearned, None)
        for connector, parts in zip(self._learning, learned, strict=True):
            flat = [part[rows].reshape(-1, *part.shape[2:]) for part in parts]
            connector.observe_parts(flat, unroll.valid[rows].ravel())
        return unroll

    def _see_and_choose(self) -> None:
        self._choose_for(self._record_inputs())

    def _see_only(self) -> None:
        copy_into(self._seen, self._record_inputs())

    def _choose_only(self) -> None:
        self._choose_for(self._seen)

    def _record_inputs(self) -> Inputs:
        memory = Memory()
        memory.update({index: dict(each) for index, each in self._kept.items()})
        self._policy.agent_pipeline.remember(Outputs(self._chosen[0], self._state), memory)
        inputs, learned = self._connected(self._given, memory)
        newest = newest_frames(self._depths, inputs.observation)
        copy_into(self._recorded, (newest, inputs.action_mask, learned))
        copy_into(self._given.reward, inputs.reward)
        for index, each in self._kept.items():
            copy_into(each, {name: memory[index][name] for name in each})
        return inputs

    def _choose_for(self, inputs: Inputs) -> None:
        with self._buckets.holding():
            action, state, extras = self._acting(inputs)
        copy_into((self._chosen, self._state), ((action, extras, self._decoded(action)), state))

    def _connected(self, inputs: Inputs, memory: Memory) -> tuple[Inputs, list[list[Any]]]:
        """Also gives what each connector that learns is to learn from."""
        pipeline, learned = self._policy.agent_pipeline, []
        inputs = with_mask_apart(inputs) if pipeline.masked else inputs
        for index, connector in enumerate(pipeline.connectors):
            if isinstance(connector, NormalizeObservations):
                learned.append(connector.learned_parts(inputs))
            inputs = connector(inputs, memory[index])
        return inputs, learned

    def _decoded(self, action: Tree) -> Tree:
        for connector in self._inside:
            action = connector(action)
        return action

    def _override(self, executed: Mapping[int, Any]) -> None:
        outputs = self._policy.with_executed(Outputs(self._row.action), executed)
        record_overrides(self.builder, self._time, outputs, executed)
        copy_into(self._chosen[0], optree.tree_map(torch.from_numpy, outputs.action))
