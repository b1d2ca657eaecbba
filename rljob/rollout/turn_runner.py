"""Running games whose agents take turns, and presenting them as if all lanes stepped together.

Only an agent that is to move goes through its network. What it saw and chose then waits in its
lane's queue, and a step gives the oldest row of every lane.
"""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import optree

from rljob.connectors import Inputs, Memory, Outputs
from rljob.envs.batched.base import EnvBatch, Step
from rljob.errors import InputError, TrainingError
from rljob.policies.batching import join_inputs, split_outputs
from rljob.policies.connectors import PolicyConnectors
from rljob.rollout.env_runner import EnvRunner, OnActivity, Transition, ignore_activity

MOST_MOVES_AHEAD = 8192
_FIRST_DEPTH = 8


class _Seen(NamedTuple):
    inputs: Inputs
    """Without the past."""
    reward: Any
    """The environment's own."""
    terminated: Any
    info: Any


class _Queue:
    """One policy's lanes, as rings [depth, lanes, ...]. A place with no row is an absent agent."""

    def __init__(self, policy: Any, lanes: int) -> None:
        inputs, no = policy.blank_inputs(1), np.zeros(1, bool)
        positions, policy.acting.positions = policy.acting.positions, None
        outputs = policy.act(inputs, explore=False)
        policy.acting.positions = positions
        inputs = inputs._replace(first=no, valid=no, reward=np.zeros(1))
        seen = _Seen(inputs, np.zeros(1), no, np.array([{}]))
        self._rings = optree.tree_map(
            lambda leaf: np.tile(leaf, (_FIRST_DEPTH, lanes, *[1] * (leaf.ndim - 1))),
            {"seen": seen, "state": outputs.state, "chosen": _without_state(outputs)},
        )
        self._depth = _FIRST_DEPTH
        self.ends = np.zeros(lanes, np.int64)
        """The time of each lane's next row."""
        self.open = np.zeros(lanes, bool)
        """The lane is in an episode."""
        self.memories = [Memory() for _ in range(lanes)]
        self.remembered: dict[int, Outputs] = {}
        """By lane, what its memory was last given."""
        self.executed: dict[int, dict[int, Any]] = {}
        """By the time of the row that reports them and by lane, the actions taken instead."""

    def put(self, part: str, lanes: np.ndarray, values: Any) -> None:
        """Into each lane's next row."""
        places = (self.ends[lanes] % self._depth, lanes)
        optree.tree_map(
            lambda ring, leaf: ring.__setitem__(places, leaf), self._rings[part], values
        )

    def take(self, time: int) -> tuple[_Seen, Outputs]:
        place = time % self._depth
        row = optree.tree_map(lambda ring: ring[place].copy(), self._rings)
        self._clear(place)
        seen = row["seen"]
        return seen._replace(inputs=seen.inputs._replace(state=row["state"])), row["chosen"]

    def make_room(self, time: int) -> None:
        """For one more row in each lane, while that of `time` is still to be taken."""
        while self.ends.max() - time >= self._depth:
            self._rings = optree.tree_map(lambda ring: np.concatenate([ring, ring]), self._rings)
            later, self._depth = np.arange(self._depth, 2 * self._depth), 2 * self._depth
            self._clear((time + later) % self._depth)

    def _clear(self, places: Any) -> None:
        inputs, *rest, _ = self._rings["seen"]
        for ring in (inputs.reward, inputs.first, inputs.valid, *rest):
            ring[places] = 0


class TurnRunner(EnvRunner):
    acts_itself = True

    def __init__(
        self,
        envs: EnvBatch,
        policies: Mapping[str, Any],
        seed: np.random.SeedSequence,
        training: bool,
    ) -> None:
        if not all(hasattr(policy, "act") for policy in policies.values()):
            raise InputError(f"{envs.name} needs actors.inference: local, as its agents may wait")
        self.envs, self.policies, self.training = envs, policies, training
        self._queues = {
            name: _Queue(policy, envs.count * len(policy.group.agents))
            for name, policy in policies.items()
        }
        self._time, self._actions = 0, dict[str, Any]()
        self._endings: dict[int, list[int]] = {}
        """By time, the environments whose game has its last row then."""
        self._chosen: dict[str, Outputs] = {}
        self.inputs, self.last = {}, {}
        self._queue(envs.reset(seed))
        self.start = self._next(ignore_activity)

    @property
    def ended(self) -> np.ndarray:
        return self._ended

    def step(
        self, chosen: Mapping[str, Outputs], on_activity: OnActivity = ignore_activity
    ) -> dict[str, Transition]:
        outputs, self.last = dict(self._chosen), {}
        for name, step in self._next(on_activity).items():
            if step.executed:
                outputs[name] = self.policies[name].with_executed(outputs[name], step.executed)
            self.last[name] = Transition(outputs[name], step)
        return self.last

    def _next(self, on_activity: OnActivity) -> dict[str, Step]:
        assert self.envs.due is not None
        while (due := self._lack_a_row()).any():
            self.envs.due[:] = due
            on_activity("simulating")
            turns = self.envs.step(self._actions)
            on_activity("inferring")
            self._queue(turns)
        steps = {}
        for name, queue in self._queues.items():
            (inputs, reward, terminated, infos), self._chosen[name] = queue.take(self._time)
            queue.ends.clip(min=self._time + 1, out=queue.ends)
            self.inputs[name] = inputs
            executed = queue.executed.pop(self._time, {})
            steps[name] = Step(
                None, reward, terminated, inputs.first, inputs.valid, executed, infos.__getitem__
            )
        self._ended = np.zeros(self.envs.count, bool)
        self._ended[self._endings.pop(self._time, [])] = True
        self._time += 1
        return steps

    def _lack_a_row(self) -> np.ndarray:
        """A game is played one row ahead for an agent that has yet to appear, and no further."""
        ends, is_open = self._by_env("ends"), self._by_env("open")
        furthest = ends.max(axis=1, keepdims=True) - self._time
        if furthest.max() > MOST_MOVES_AHEAD:
            raise TrainingError(
                f"{self.envs.name}: an agent has made {MOST_MOVES_AHEAD} more moves than another "
                "in one game: end the episode of the one that waits"
            )
        return ((ends <= self._time) & (is_open | (furthest <= 1))).any(axis=1)  # type: ignore[no-any-return]

    def _by_env(self, field: str) -> np.ndarray:
        each = [getattr(q, field).reshape(self.envs.count, -1) for q in self._queues.values()]
        return np.concatenate(each, axis=1)

    def _queue(self, turns: Mapping[str, Step]) -> None:
        self._actions = {}
        for name, step in turns.items():
            queue, lanes = self._queues[name], step.lanes
            assert lanes is not None
            queue.make_room(self._time)
            for row, action in step.executed.items():
                self._override(name, int(lanes[row]), action)
            inputs = join_inputs(self._connected(name, step))
            infos = np.fromiter(map(step.info, range(len(lanes))), object)
            bare = inputs._replace(state=None, previous_action=None)
            queue.put("seen", lanes, _Seen(bare, step.reward, step.terminated, infos))
            if inputs.state is not None:
                queue.put("state", lanes, inputs.state)
            if len(moving := np.flatnonzero(step.valid)):
                self._act(name, lanes[moving], optree.tree_map(itemgetter(moving), inputs))
            queue.ends[lanes] += 1
            queue.open[lanes] = step.valid
        # A game's lanes start the next one together, so none gets ever further ahead.
        if len(over := np.flatnonzero(self.envs.ended)):
            ends = self._by_env("ends")[over].max(axis=1)
            for queue in self._queues.values():
                queue.ends.reshape(self.envs.count, -1)[over] = ends[:, None]
            for index, end in zip(over.tolist(), ends.tolist(), strict=True):
                self._endings.setdefault(end - 1, []).append(index)

    def _override(self, name: str, lane: int, action: Any) -> None:
        policy, queue = self.policies[name], self._queues[name]
        queue.executed.setdefault(int(queue.ends[lane]), {})[lane] = action
        if lane in queue.remembered:
            outputs = policy.with_executed(queue.remembered[lane], {0: action})
            policy.agent_pipeline.remember(outputs, queue.memories[lane])

    def _connected(self, name: str, step: Step) -> list[Inputs]:
        """A connector's memory may have any form, so with one, each lane goes through alone."""
        policy, memories = self.policies[name], self._queues[name].memories
        pipeline, learn = policy.agent_pipeline, self.training and not policy.spec.frozen
        inputs = Inputs(step.observation, step.reward.copy(), step.first, step.valid)
        if not pipeline.has_memory:
            return [pipeline(inputs, Memory(), learn=learn)]
        assert step.lanes is not None
        return [
            pipeline(optree.tree_map(itemgetter([row]), inputs), memories[lane], learn=learn)
            for row, lane in enumerate(step.lanes.tolist())
        ]

    def _act(self, name: str, lanes: np.ndarray, inputs: Inputs) -> None:
        policy: Any = self.policies[name]
        queue, positions = self._queues[name], policy.acting.positions
        policy.acting.positions = None if positions is None else positions[lanes]
        outputs = policy.act(inputs, explore=self.training)
        policy.acting.positions = positions
        self._require_finite(name, inputs, outputs)
        queue.put("chosen", lanes, _without_state(outputs))
        if policy.agent_pipeline.has_memory:
            single = [inputs._replace(first=inputs.first[:1])] * len(lanes)
            for lane, own in zip(lanes.tolist(), split_outputs(outputs, single), strict=True):
                policy.agent_pipeline.remember(own, queue.memories[lane])
                queue.remembered[lane] = own
        self._actions[name] = policy.action_pipeline(outputs.action)


def make_runner(
    envs: EnvBatch,
    policies: Mapping[str, PolicyConnectors],
    seed: np.random.SeedSequence,
    training: bool,
) -> EnvRunner:
    return (EnvRunner if envs.due is None else TurnRunner)(envs, policies, seed, training)


def _without_state(outputs: Outputs) -> Outputs:
    return Outputs(outputs.action, None, dict(outputs.extras))
