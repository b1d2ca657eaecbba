"""Random actions in one environment of any kind, and what they show of it."""

import copy
import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from statistics import median
from typing import Any

import numpy as np
import optree
from gymnasium.spaces import Box, Discrete

from rljob import spaces
from rljob._runtime.user_code.isolation import Isolation
from rljob.connectors import masks
from rljob.envs.agents import agents_of
from rljob.envs.batched.base import EnvBatch, Group, Step, seeds
from rljob.envs.batched.vectorize import batch_of
from rljob.envs.make import make_one
from rljob.envs.vectors.factories import OneOfVector, device_of
from rljob.rollout.episodes import Episodes, EpisodeTracker
from rljob.spaces import Entities, Tree
from rljob.spec.sections.agents import Environment

MOST_COMPARED_STEPS = 200
# A worker adds about 0.1 ms of work to each step, which these must far outweigh.
SLOW_STEP_SECONDS, SLOW_WAIT_SECONDS, _SLOW_RESET_SECONDS = 2e-3, 3e-4, 0.1
_TIMED_STEPS, _TIMING_SECONDS = 9, 0.5


@dataclass
class RandomPlay:
    """All that is by agent is by the agent's id."""

    groups: Mapping[str, Group]
    making_seconds: float
    step_seconds: list[float] = field(default_factory=list)
    reset_seconds: list[float] = field(default_factory=list)
    history: list[bytes] = field(default_factory=list)
    """A digest of each of the first steps."""
    episodes: dict[str, Episodes] = field(default_factory=dict)
    terminations: int = 0
    rewards: set[float] = field(default_factory=set)
    """Up to two of those that it has given."""
    outside: dict[str, str] = field(default_factory=dict)
    """The first value beyond its bounds, by the part of the observation."""


class Trials:
    """Each is played in a new environment, unless a process can have only one. Close it."""

    def __init__(self, environment: Environment) -> None:
        self._environment, self._isolation = environment, Isolation()
        self._env: Any = None

    def play(self, seed: int, seconds: float, most_steps: int) -> RandomPlay:
        """The actions are the same for every `seed`."""
        call, sequence = self._isolation.call, np.random.SeedSequence(seed)
        if not (isinstance(self._env, OneOfVector) and call(device_of, self._env.vector)):
            self.close()
        self._isolation.seed(own := seeds(sequence, 1)[0])
        started = time.perf_counter()
        if self._env is None:
            self._env = call(make_one, self._environment, 0, own)
        making = time.perf_counter() - started
        return call(_play, self._environment, self._env, making, sequence, seconds, most_steps)

    def close(self) -> None:
        env, self._env = self._env, None
        if env is not None:
            self._isolation.call(env.close)


def _play(
    environment: Environment,
    env: Any,
    making_seconds: float,
    seed: np.random.SeedSequence,
    seconds: float,
    most_steps: int,
) -> RandomPlay:
    groups = _groups(environment, env)
    found = RandomPlay(groups, making_seconds)
    envs = batch_of(environment.name, groups, [env], bool(environment.late_rewards))
    players = {agent: _Player(group, i) for i, (agent, group) in enumerate(groups.items())}
    trackers = {agent: EpisodeTracker(1, environment.info_metrics) for agent in groups}
    started = time.perf_counter()
    steps = envs.reset(seed)
    found.reset_seconds.append(time.perf_counter() - started)
    deadline = time.perf_counter() + seconds
    while True:
        for agent, step in steps.items():
            trackers[agent].count(step)
            _note(found, agent, step)
        _remember(found, steps)
        is_late = time.perf_counter() > deadline and found.step_seconds
        if is_late or len(found.step_seconds) >= most_steps:
            break
        steps = _timed(found, envs, {a: players[a].act(step) for a, step in steps.items()})
    found.episodes = {agent: tracker.take() for agent, tracker in trackers.items()}
    return found


def is_slow(environment: Environment, env: Any, heartbeat: Callable[[], None]) -> bool:
    """Whether a few random steps show that its copies would gain from working at the same time.

    Medians keep a first call's warming up, and a busy machine, from deciding.
    """
    groups = _groups(environment, env)
    envs = batch_of(environment.name, groups, [env], bool(environment.late_rewards))
    players = {agent: _Player(group, i) for i, (agent, group) in enumerate(groups.items())}
    for _ in range(2):
        started = time.perf_counter()
        steps = envs.reset(np.random.SeedSequence(0))
        heartbeat()
        if time.perf_counter() - started < _SLOW_RESET_SECONDS:
            break
    else:
        return True
    taken, waited = list[float](), list[float]()
    while len(taken) < _TIMED_STEPS and (len(taken) < 3 or sum(taken) < _TIMING_SECONDS):
        actions = {agent: players[agent].act(step) for agent, step in steps.items()}
        started, worked = time.perf_counter(), time.thread_time()
        steps = envs.step(actions)
        taken.append(time.perf_counter() - started)
        waited.append(taken[-1] - (time.thread_time() - worked))
        heartbeat()
    return median(taken) >= SLOW_STEP_SECONDS or median(waited) >= SLOW_WAIT_SECONDS


def _groups(environment: Environment, env: Any) -> dict[str, Group]:
    agents = agents_of(env, environment.max_entities)
    return {agent: Group([agent], *own) for agent, own in agents.items()}


def _timed(found: RandomPlay, envs: EnvBatch, actions: Mapping[str, Tree]) -> dict[str, Step]:
    times = found.reset_seconds if envs.ended[0] else found.step_seconds
    started = time.perf_counter()
    steps = envs.step(actions)
    times.append(time.perf_counter() - started)
    return steps


def _note(found: RandomPlay, agent: str, step: Step) -> None:
    found.terminations += int(np.count_nonzero(step.terminated & ~step.valid))
    if len(found.rewards) < 2:
        found.rewards.update(step.reward[~step.first].tolist())
    space = spaces.as_tree(found.groups[agent].observation_space)
    paths, parts, _ = optree.tree_flatten_with_path(space)
    for path, part, leaf in zip(paths, parts, optree.tree_leaves(step.observation), strict=True):
        if isinstance(part, Box) and (beyond := (leaf < part.low) | (leaf > part.high)).any():
            if not step.valid.any():
                continue
            name = "observation" + "".join(f"[{key!r}]" for key in path)
            _, *index = np.argwhere(beyond)[0].tolist()
            bounds = f"{part.low[*index]:g} to {part.high[*index]:g}"
            found.outside.setdefault(name, f"{name}{index} was {leaf[beyond][0]:g}, not {bounds}")


def _remember(found: RandomPlay, steps: Mapping[str, Step]) -> None:
    if len(found.history) < MOST_COMPARED_STEPS:
        digest = hashlib.sha256()
        for leaf in optree.tree_leaves({agent: own[:5] for agent, own in steps.items()}):
            digest.update(repr(leaf.tolist()).encode() if leaf.dtype == object else leaf.tobytes())
        found.history.append(digest.digest())


class _Player:
    """It keeps to a mask, since a simulator may refuse a forbidden action."""

    def __init__(self, group: Group, seed: int) -> None:
        self._space, self._random = copy.deepcopy(group.action_space), np.random.default_rng(seed)
        self._space.seed(seed)
        self._sizes = masks.choice_sizes(self._space)
        parts = enumerate(spaces.parts(group.observation_space))
        self._sets = {place: part.limit for place, part in parts if isinstance(part, Entities)}

    def act(self, step: Step) -> Tree:
        if step.lanes is not None and not step.valid.any():
            return None
        actions = spaces.stack(self._space, [self._space.sample()])
        seen = step.observation
        if isinstance(seen, dict) and self._sizes and "action_mask" in seen:
            rows = [leaf[-1].ravel() for leaf in optree.tree_leaves(seen["action_mask"])]
            self._choose(actions, masks.allowed(np.concatenate(rows) != 0, self._sizes))
        elif isinstance(self._space, Discrete) and self._sets:
            # The action may choose an entity, which must then be there.
            leaves = optree.tree_leaves(seen)
            most = min(int(leaves[i][-1, :n, 0].sum()) for i, n in self._sets.items())
            self._choose(actions, np.arange(self._sizes[0]) < max(1, most))
        return actions

    def _choose(self, actions: Tree, allowed: np.ndarray) -> None:
        each = np.split(allowed, list(accumulate(self._sizes))[:-1])
        chosen = (self._random.choice(np.flatnonzero(own)) for own in each)
        for part, leaf in zip(spaces.parts(self._space), optree.tree_leaves(actions), strict=True):
            if count := len(spaces.choices(part)):
                own = np.fromiter(chosen, int, count)
                leaf[0] = own[0] if isinstance(part, Discrete) else own.reshape(part.shape)
                leaf[0] += getattr(part, "start", 0)
