"""An actor's environments, which outlast a stream, since a simulator may take minutes to start."""

import contextlib
from collections.abc import Hashable, Mapping

import numpy as np

from rljob._runtime import threads
from rljob._runtime.isolation import Isolation
from rljob.envs.agents import agents_of, agents_to_json
from rljob.envs.batched.base import EnvBatch, Group
from rljob.envs.batched.isolated import IsolatedBatch
from rljob.envs.batched.vectorize import make_batch
from rljob.envs.make import make_one
from rljob.envs.vector_factories import OneOfVector, resets_at_once
from rljob.spec.agents import Environment
from rljob_proto.v1 import stream_pb2 as pb


class Simulators:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._batches: dict[Hashable, EnvBatch] = {}
        self._form: object = None
        self._same_step = False
        self.isolation = Isolation()

    def describe(self, hello: pb.Hello) -> None:
        """Makes one environment, to tell the learner what it is like."""
        self.isolation.call(self._describe, hello)

    def _describe(self, hello: pb.Hello) -> None:
        with contextlib.closing(make_one(self._environment)) as env:
            hello.agents = agents_to_json(agents_of(env))
            vector = env.vector if isinstance(env, OneOfVector) else None
            self._same_step = vector is not None and resets_at_once(vector)
            hello.same_step_autoreset = self._same_step
            # A simulator that batches by itself is fastest whole, and may allow no second batch.
            hello.halves = vector is None

    @property
    def lanes_each(self) -> int:
        """How many places in a batch each environment takes in training."""
        return 1 + self._same_step

    def serve(self, groups: Mapping[str, Group], envs: int, halves: bool) -> None:
        """Keeps those that it has, unless the new learner asks for others."""
        if self._form != (groups, envs, halves):
            self.close()
        self._groups, self._form = groups, (groups, envs, halves)

    def batch(
        self, use: Hashable, count: int, seed: np.random.SeedSequence, training: bool
    ) -> EnvBatch:
        if use not in self._batches:
            cores = threads.thread_count(unlimited=1)
            lanes = training and self._same_step
            made = self.isolation.call(
                make_batch, self._environment, self._groups, count, cores, seed, lanes
            )
            self._batches[use] = IsolatedBatch(made, self.isolation)
        return self._batches[use]

    def close(self) -> None:
        batches, self._batches = self._batches, {}
        for batch in batches.values():
            batch.close()
