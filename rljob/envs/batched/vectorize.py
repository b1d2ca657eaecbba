"""Choosing the form of batch that suits an environment."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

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
) -> EnvBatch:
    """`count` is the batch's size. Training with same-step autoreset needs `two_lanes_each`."""
    first_seed = seeds(seed, 1)[0] if seed else 0
    vector = make_vector(environment, count // (1 + two_lanes_each), first_seed)
    if vector is not None:
        kind = UntilFirstEnd if resets_at_once(vector) else NativeBatch
        return (TwoLanesEach if two_lanes_each else kind)(environment.name, groups, vector)
    native = make_native(environment, count, threads)
    if native is not None:
        return NativeBatch(environment.name, groups, native)
    late = bool(environment.late_rewards)
    return batch_of(environment.name, groups, make_many(environment, count), late)


def make_many(environment: Environment, count: int) -> list[Any]:
    with contextlib.ExitStack() as made:
        envs = [
            made.enter_context(contextlib.closing(make_one(environment, i))) for i in range(count)
        ]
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
