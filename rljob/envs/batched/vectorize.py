"""Choosing the form of batch that suits an environment."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from rljob.envs.batched.base import EnvBatch, Group, seeds
from rljob.envs.batched.multi_agent import ParallelBatch, TurnBatch
from rljob.envs.batched.programs import ProgramBatch
from rljob.envs.batched.same_step import TwoLanesEach, UntilFirstEnd
from rljob.envs.batched.single_agent import NativeBatch, PlainBatch, SoleBatch
from rljob.envs.make import is_multi_agent, is_turn_based, make_native, make_one, make_vector
from rljob.envs.programs.env import ProgramEnv
from rljob.envs.simulators.mujoco import stop_timers
from rljob.envs.vectors.autoreset import resets_at_once
from rljob.errors import InputError
from rljob.spec.sections.agents import Environment


def make_batch(
    environment: Environment,
    groups: Mapping[str, Group],
    count: int,
    threads: int = 1,
    seed: np.random.SeedSequence | None = None,
    two_lanes_each: bool = False,
    first_index: int = 0,
) -> EnvBatch:
    """`count` is the batch's size. Training with same-step autoreset needs `two_lanes_each`."""
    first_seed = seeds(seed, 1)[0] if seed else 0
    vector = make_vector(environment, count // (1 + two_lanes_each), first_seed, first_index)
    if vector is not None:
        return batch_of_vector(environment.name, groups, vector, two_lanes_each)
    native = make_native(environment, count, threads)
    if native is not None:
        return NativeBatch(environment.name, groups, native)
    late = bool(environment.late_rewards)
    return batch_of(environment.name, groups, make_many(environment, count, first_index), late)


def batch_of_vector(
    name: str, groups: Mapping[str, Group], vector: VectorEnv, two_lanes_each: bool
) -> EnvBatch:
    kind = UntilFirstEnd if resets_at_once(vector) else NativeBatch
    return (TwoLanesEach if two_lanes_each else kind)(name, groups, vector)


def make_many(
    environment: Environment, count: int, first_index: int = 0, first: Any = None
) -> list[Any]:
    """`first` is the one with the `first_index`, if that has been made."""
    with contextlib.ExitStack() as made:
        envs = [] if first is None else [made.enter_context(contextlib.closing(first))]
        for index in range(first_index + len(envs), first_index + count):
            envs.append(made.enter_context(contextlib.closing(make_one(environment, index))))
        if len({id(env.unwrapped) for env in envs}) < count:
            raise InputError(f"{environment.name} must make a new environment at each call")
        made.pop_all()
    stop_timers()
    return envs


def batch_of(
    name: str, groups: Mapping[str, Group], envs: Sequence[Any], late_rewards: bool = False
) -> EnvBatch:
    if isinstance(envs[0], ProgramEnv):
        return ProgramBatch(name, groups, envs)
    if not is_multi_agent(envs[0]):
        [group] = groups.values()
        return (SoleBatch if SoleBatch.suits(group, len(envs)) else PlainBatch)(name, groups, envs)
    waits = late_rewards or is_turn_based(envs[0])
    return (TurnBatch if waits else ParallelBatch)(name, groups, envs)
