"""Making a job's environments into batches that its policies can play in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from rljob._runtime.user_code.isolation import Isolation
from rljob.envs.agents import agents_from_json, difference
from rljob.envs.batched.base import EnvBatch, Group
from rljob.envs.batched.vectorize import batch_of
from rljob.errors import InputError
from rljob.rollout.self_play.batch import SelfPlayBatch
from rljob.rollout.self_play.opponents import Opponents
from rljob.rollout.starting.launcher import Host, Launcher
from rljob.spec.job import Spec
from rljob.spec.sections.agents import Environment


class EnvMaker:
    """All its batches share one `isolation`, and in self-play the same `opponents`."""

    def __init__(self, spec: Spec, groups: Mapping[str, Group], host: Host | None = None) -> None:
        self._spec, self._host, self.isolation = spec, host or Host(), Isolation()
        self.groups = groups
        self.opponents = Opponents(spec.self_play.fixed) if spec.self_play else None
        self._launchers: dict[str, Launcher] = {}

    def launcher(self, environment: Environment) -> Launcher:
        key = environment.model_dump_json(exclude={"late_rewards"})
        if key not in self._launchers:
            self._launchers[key] = self.isolation.call(
                Launcher, self._spec, environment, self._host
            )
        return self._launchers[key]

    def check_spaces(
        self, environment: Environment, trained: Mapping[str, tuple[Space, Space]], count: int
    ) -> None:
        """Raises InputError unless they are those of training. `count` is as `make` will get it."""
        launcher = self.launcher(environment)
        found = self.isolation.call(launcher.describe, lambda: count)
        if how := difference(trained, agents_from_json(found.agents), self._spec.points):
            self.isolation.call(launcher.close)
            raise InputError(f"{environment.name} has other spaces than in training: {how}")

    def make(
        self,
        environment: Environment,
        count: int,
        seed: np.random.SeedSequence,
        two_lanes_each: bool = False,
    ) -> EnvBatch:
        launcher, late = self.launcher(environment), environment.late_rewards
        if self.opponents:
            return self.batch_of(environment, self.isolation.call(launcher.copies, count))
        return self.isolation.call(launcher.batch, self.groups, count, seed, two_lanes_each, late)

    def batch_of(self, environment: Environment, envs: Sequence[Any]) -> EnvBatch:
        if self.opponents:
            return SelfPlayBatch(environment.name, self.groups, envs, self.opponents)
        return batch_of(environment.name, self.groups, envs, bool(environment.late_rewards))

    def close(self) -> None:
        """Closes what no batch has taken. Close the batches first."""
        for launcher in self._launchers.values():
            self.isolation.call(launcher.close)
        self._host.nursery.close()
