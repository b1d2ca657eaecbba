"""What the learner keeps for an actor that has no network: stacks, states and the unroll so far."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import optree
import torch

from rljob.algorithms.base import positions
from rljob.connectors import Inputs, Outputs
from rljob.connectors.observations import RememberState, _forget as forget, push_frame
from rljob.data.unroll import Unroll, join
from rljob.data.unroll_builder import UnrollBuilder
from rljob.data.unroll_spec import UnrollSpec
from rljob.errors import TrainingError
from rljob.policies.connectors import PolicyConnectors
from rljob.spaces import Tree
from rljob_learner.actors.inference import InferenceServer, Request
from rljob_proto.rows import Row, RowCodec, halve
from rljob_proto.v1 import stream_pb2 as pb

# With fewer, the second message of each step costs more than the wait that it hides.
_ENVS_TO_HALVE = 16


class InferenceContext(NamedTuple):
    """What all inference sessions share."""

    server: InferenceServer
    policies: Mapping[str, PolicyConnectors]
    unroll_specs: Mapping[str, UnrollSpec]
    envs: int
    evaluation_envs: int

    @property
    def pays_to_halve(self) -> bool:
        return self.envs >= _ENVS_TO_HALVE


class _Lanes:
    """One policy's, in some of an actor's environments."""

    def __init__(self, policy: PolicyConnectors, envs: int) -> None:
        self.codec = RowCodec(policy, envs)
        self._remembers = any(
            isinstance(c, RememberState) for c in policy.agent_pipeline.connectors
        )
        self.inputs: Any = None
        self.executed: Tree = None
        self.outputs = Outputs(None)

    def take(self, message: pb.Arrays, fresh: bool) -> Row:
        row = self.codec.read(message)
        self.executed = row.previous_action
        stacks = () if fresh else (self.inputs.observation,)
        observation = optree.tree_map(
            partial(push_frame, row.first), self.codec.depths, row.observation, *stacks
        )
        self.inputs = Inputs(observation, row.reward, row.first, row.valid, row.action_mask)
        if self._remembers:
            past = (row.previous_action, None if fresh else self.outputs.state)
            action, state = forget(row.first, past)
            self.inputs = self.inputs._replace(previous_action=action, state=state)
        return row


class _Envs:
    """Environments that step together: all of an actor's, a half, or those of an evaluation."""

    def __init__(self, context: InferenceContext, count: int) -> None:
        self.lanes = {name: _Lanes(policy, count) for name, policy in context.policies.items()}
        self.positions: Mapping[str, torch.Tensor] | None = None
        self.started = self.waiting = False
        self.time = self.version = 0
        # Only while an unroll is under way, so that credit bounds the memory that they take.
        self.builders: dict[str, UnrollBuilder] = {}

    def take(self, messages: Any, fresh: bool) -> dict[str, Row]:
        if set(messages) != set(self.lanes):
            raise ValueError("the rows are not those of the job's policies")
        rows = {name: lanes.take(messages[name], fresh) for name, lanes in self.lanes.items()}
        self.started = True
        return rows

    def begin(self, unroll_specs: Mapping[str, UnrollSpec]) -> None:
        for name, unroll_spec in unroll_specs.items():
            lanes = self.lanes[name]
            self.builders[name] = UnrollBuilder(unroll_spec, lanes.executed, lanes.codec.lanes)
            self.builders[name].begin(lanes.inputs)

    def record(self, messages: Any) -> None:
        rows = self.take(messages, fresh=False)
        for name, builder in self.builders.items():
            lanes, row = self.lanes[name], rows[name]
            outputs = lanes.outputs._replace(action=row.previous_action)
            overridden = np.flatnonzero(row.overridden).tolist()
            builder.record(self.time - 1, outputs, row.terminated, overridden, lanes.inputs)


class InferenceSession:
    """The transport's thread and the inference's take turns with it, as requests and responses do.

    Its methods raise ValueError for a message that is malformed or out of turn.
    """

    def __init__(
        self, context: InferenceContext, halves: bool, send: Callable[[pb.LearnerMessage], None]
    ) -> None:
        self._context, self._send = context, send
        self._halves = [_Envs(context, count) for count in halve(context.envs, halves)]
        self._evaluation: _Envs | None = None
        self._steps = next(iter(context.unroll_specs.values())).steps

    def place(self, rank: int, actors: int) -> None:
        """Tells where the actor stands among all."""
        each = {}
        for name in self._context.policies:
            sizes = [half.lanes[name].codec.lanes for half in self._halves]
            each[name] = positions(sum(sizes), rank, actors).split(sizes)
        for index, half in enumerate(self._halves):
            half.positions = {name: parts[index] for name, parts in each.items()}

    def request(self, question: pb.Question) -> None:
        if question.evaluating:
            context = self._context
            envs = self._evaluation = self._evaluation or _Envs(context, context.evaluation_envs)
            _require(not envs.waiting and (question.fresh or envs.started))
            envs.take(question.rows, question.fresh)
        else:
            _require(question.half < len(self._halves))
            envs = self._halves[question.half]
            _require(not envs.waiting and question.fresh != envs.started)
            _require(envs.time < self._steps)
            if envs.time:
                envs.record(question.rows)
            else:
                if question.fresh:
                    envs.take(question.rows, fresh=True)
                envs.begin(self._context.unroll_specs)
            envs.time += 1
        envs.waiting = True
        inputs = {name: lanes.inputs for name, lanes in envs.lanes.items()}
        respond = partial(self._respond, envs, question.half)
        self._context.server.submit(Request(inputs, envs.positions, respond, time.monotonic()))

    def finish(
        self, message: pb.Experience, observations: Mapping[str, Sequence[np.ndarray]]
    ) -> tuple[int, dict[str, Unroll]]:
        """The version of the oldest weights that acted, and the unrolls, in those arrays."""
        last_rows = (message.last_rows, message.last_rows_of_second_half)
        for half, rows in zip(self._halves, last_rows, strict=False):
            _require(not half.waiting and half.time == self._steps)
            half.record(rows)
            half.time = 0
        unrolls = {}
        for name, unroll_spec in self._context.unroll_specs.items():
            parts = [half.builders.pop(name).unroll for half in self._halves]
            unrolls[name] = _joined(parts, observations[name])
            try:
                unroll_spec.check(unrolls[name])
            except ValueError as error:
                # Every row has been checked, so the fault is the network's and not the actor's.
                self._context.server.error = TrainingError(f"policy {name}: {error}")
                raise
        return min(half.version for half in self._halves), unrolls

    def _respond(
        self, envs: _Envs, half: int, outputs: Mapping[str, Outputs], version: int
    ) -> None:
        message = pb.LearnerMessage(answer=pb.Answer(half=half))
        for name, lanes in envs.lanes.items():
            lanes.outputs = outputs[name]
            lanes.codec.write_actions(lanes.outputs.action, message.answer.actions[name])
        if envs.time == 1:
            envs.version = version
        envs.waiting = False
        self._send(message)


def _joined(parts: Sequence[Unroll], places: Sequence[np.ndarray]) -> Unroll:
    leaves = zip(*(optree.tree_leaves(part.observation) for part in parts), strict=True)
    for each, place in zip(leaves, places, strict=True):
        np.concatenate(each, axis=1, out=place)
    observation = optree.tree_structure(parts[0].observation).unflatten(places)
    rest = join([part._replace(observation=None) for part in parts])
    return rest._replace(observation=observation)


def _require(in_turn: bool) -> None:
    if not in_turn:
        raise ValueError("a step came out of turn")
