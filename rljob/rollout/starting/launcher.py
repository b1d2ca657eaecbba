"""Starting the copies of one environment: no more than are asked for, and where they run best."""

import contextlib
import logging
import random
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from rljob._runtime.machine import limits
from rljob.envs.batched.base import EnvBatch, Group, seeds
from rljob.envs.batched.vectorize import batch_of, batch_of_vector, make_batch, make_many
from rljob.envs.description import Description, describe
from rljob.envs.layers import layers
from rljob.envs.make import has_vector_form, is_built_in, make_plain, make_vector, parameters_of
from rljob.envs.paced.batch import PacedBatch
from rljob.envs.paced.board import ALL_OF_INFO
from rljob.envs.paced.members import Member, Program, Worker
from rljob.envs.paced.nursery import Nursery
from rljob.envs.programs.env import ProgramEnv
from rljob.envs.vectors.factories import COUNT, INDEX, SEED, OneOfVector, device_of
from rljob.errors import InputError
from rljob.rollout.info_metrics import keys_read
from rljob.rollout.starting.random_play import is_slow
from rljob.spec.job import Spec
from rljob.spec.sections.agents import Environment

log = logging.getLogger(__name__)

# `rljob_actor.sampler` has the others.
_SEED_STREAM = 5
_SHARE_OF_MEMORY = 0.8


@dataclass
class Host:
    """The process that the environments belong to."""

    indices: Callable[[], range] = lambda: range(2**31)
    """Those that its environments may have. It may wait for them."""
    shares_imports: bool = True
    """Another process that imports an environment gets the same as this one does."""
    threads: int = 1
    heartbeat: Callable[[], None] = lambda: None
    nursery: Nursery = field(default_factory=Nursery)


class Launcher:
    """The copy that `describe` makes becomes the first of the next batch, wherever it can."""

    def __init__(self, spec: Spec, environment: Environment, host: Host) -> None:
        self._spec, self._environment, self._host = spec, environment, host
        self._takes = parameters_of(environment)
        self._first: Any = None
        self._is_described = self.is_paced = False
        self.device: Any = None
        """That of its tensors, if it is a vector that speaks those."""
        self._may_fork = host.shares_imports or spec.actors.workers is True
        is_traced = bool(spec.evaluation and spec.evaluation.record)
        self._info_keys = keys_read(environment.info_metrics) + [ALL_OF_INFO] * is_traced

    @property
    def is_counted(self) -> bool:
        """No further copies may be made beside a batch of it, as for an evaluation."""
        is_outside = self._environment.command or self._environment.address
        return bool(is_outside or INDEX in self._takes or self.is_paced or self.is_sole)

    @property
    def is_sole(self) -> bool:
        """A process may be unable to make it a second time, even after closing it."""
        return self.device is not None

    @property
    def first_index(self) -> int | None:
        """None unless the actor's place in the job makes a difference to the environment."""
        words = self._environment.command or [self._environment.address or ""]
        is_named = any("{index}" in word for word in words) or INDEX in self._takes
        return self._host.indices().start if is_named or {COUNT, SEED} <= self._takes else None

    def describe(
        self, count: Callable[[], int], wants_state: bool = False, rounded: Collection[str] = ()
    ) -> Description:
        """`count` gives the size of the batch to come, as far as that can be known."""
        self.close()
        self._is_described = True
        try:
            if self._starts_in_a_worker():
                self._first, self.is_paced = self._worker(0, wants_state, rounded), True
                self._first.start()
                return Description(*self._first.description)
            is_reusable = self._make_first(count)
            description = describe(self._environment, self._first, wants_state, rounded)
            if description.is_vector:
                self.device = device_of(self._first.vector)
                is_reusable = is_reusable and SEED not in self._takes
            elif self._may_be_paced():
                is_reusable &= self._time()
            if self.is_paced and not isinstance(self._first, ProgramEnv):
                self.close()
            if not (is_reusable or self.is_counted):
                self.close()
            return description
        except BaseException:
            self.close()
            raise

    def batch(
        self,
        groups: Mapping[str, Group],
        count: int,
        seed: np.random.SeedSequence,
        two_lanes_each: bool = False,
        late_rewards: bool | None = None,
    ) -> EnvBatch:
        environment = self._environment.model_copy(update={"late_rewards": late_rewards})
        if environment != self._environment and isinstance(self._first, Worker):
            self.close()
        self._environment = environment
        if not self._is_described and self._starts_in_a_worker():
            self.is_paced = True
        self._index(count // (1 + two_lanes_each) - 1)
        if self.is_paced and (paced := self._paced(groups, count)):
            return paced
        vector = self._first.vector if isinstance(self._first, OneOfVector) else None
        if vector is not None and vector.num_envs * (1 + two_lanes_each) == count:
            self._first = None
            return batch_of_vector(environment.name, groups, vector, two_lanes_each)
        if vector is not None or has_vector_form(environment):
            self.close()
        if self._first is None:
            threads, index = self._host.threads, self._index(0)
            return make_batch(environment, groups, count, threads, seed, two_lanes_each, index)
        return batch_of(environment.name, groups, self.copies(count), bool(late_rewards))

    def copies(self, count: int) -> list[Any]:
        """In this process."""
        if isinstance(self._first, Worker):
            self.close()
        first, self._first = self._first, None
        return make_many(self._environment, count, self._index(0), first)

    def close(self) -> None:
        """Closes the first copy, if no batch has taken it."""
        first, self._first = self._first, None
        if first is not None:
            first.close()

    def _starts_in_a_worker(self) -> bool:
        """One that is counted cannot be tried here first, and then be started again there."""
        environment = self._environment
        if COUNT in self._takes or _is_bare_program(environment) or not self._may_be_paced():
            return False
        return bool(self._spec.actors.workers or self.is_counted)

    def _may_be_paced(self) -> bool:
        actors = self._spec.actors
        if self._spec.self_play or actors.workers is not None:
            return bool(actors.workers) and not self._spec.self_play
        can = self._may_fork or _is_bare_program(self._environment)
        is_known = is_built_in(self._environment) or has_vector_form(self._environment)
        return can and actors.envs_per_actor != 1 and not is_known

    def _make_first(self, count: Callable[[], int]) -> bool:
        """False if it has drawn from a global generator, which an actor seeds only later."""
        environment, index, before = self._environment, self._index(0), _global_generators()
        size = count() if COUNT in self._takes else 1
        vector = make_vector(environment, size, self._seed(0), index)
        self._first = make_plain(environment, index) if vector is None else OneOfVector(vector)
        return _global_generators() == before

    def _time(self) -> bool:
        """Decides whether it is paced. False if the first copy is no longer as good as new."""
        if self._spec.actors.workers:
            self.is_paced = True
            return True
        # Training meets any real fault again, and explains it.
        with contextlib.suppress(Exception):
            self.is_paced = is_slow(self._environment, self._first, self._host.heartbeat)
            own = (getattr(layer, "__dict__", {}) for layer in layers(self._first))
            return all(each.keys().isdisjoint(("obs_rms", "return_rms")) for each in own)
        self.close()
        return False

    def _paced(self, groups: Mapping[str, Group], count: int) -> PacedBatch | None:
        environment, keys = self._environment, self._info_keys
        first, self._first = self._first, None
        if _is_bare_program(environment):
            first = Program(environment, self._index(0), first)
        elif hindrance := self._hindrance(first := first or self._worker(0), groups, count):
            first.close()
            if self._spec.actors.workers:
                raise InputError(f"actors.workers: {hindrance}")
            log.warning("the environments take turns in the actor's process, since %s", hindrance)
            self.is_paced = False
            return None
        log.info("each of %d simulators steps at its own pace, in a process of its own", count)
        timeout = self._spec.actors.step_timeout_seconds
        return PacedBatch(environment.name, groups, count, self._member, timeout, keys, first)

    def _hindrance(self, first: Worker, groups: Mapping[str, Group], count: int) -> str | None:
        with contextlib.ExitStack() as failing:
            failing.callback(first.close)
            first.start()
            first.join(groups, self._info_keys)
            needed, free = first.own_bytes * (count - 1), limits.free_memory()
            failing.pop_all()
        if first.normalizes:
            return "a wrapper normalises observations in a way that the policy cannot take over"
        if needed > _SHARE_OF_MEMORY * free and not self._spec.actors.workers:
            return f"their workers would take {needed >> 20} MiB, and {free >> 20} MiB are left"
        return None

    def _member(self, place: int) -> Member:
        if _is_bare_program(self._environment):
            return Program(self._environment, self._index(place))
        return self._worker(place)

    def _worker(
        self, place: int, wants_state: bool = False, rounded: Collection[str] = ()
    ) -> Worker:
        making = partial(Worker, self._host.nursery, self._environment, self._index(place))
        return making(self._seed(place), wants_state, rounded)

    def _index(self, place: int) -> int:
        if self.first_index is None:
            return place
        if place >= len(indices := self._host.indices()):
            raise InputError(
                f"an actor has {len(indices)} values of index, and needs {place + 1}: "
                "set actors.envsPerActor"
            )
        return indices[place]

    def _seed(self, place: int) -> int:
        """For what a simulator draws while it is made."""
        return seeds(
            np.random.SeedSequence([self._spec.seed, _SEED_STREAM, self._index(place)]), 1
        )[0]


def _is_bare_program(environment: Environment) -> bool:
    return bool(environment.command) and not environment.wrappers


def _global_generators() -> tuple[Any, ...]:
    torch, legacy = sys.modules.get("torch"), np.random.get_state()
    own = torch and torch.get_rng_state().numpy().tobytes()
    return random.getstate(), legacy[1].tobytes(), legacy[2], own  # type: ignore[index]
