"""Programs that are all asked before any is heard, so that they work at the same time."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from rljob.envs.batched.base import Group, Step, as_list, seeds
from rljob.envs.batched.single_agent import PlainBatch
from rljob.envs.programs.env import ProgramEnv
from rljob.errors import SimulatorError
from rljob.spaces import Tree

log = logging.getLogger(__name__)


class ProgramBatch(PlainBatch):
    """One that ends in a step is started again, and that step repeats its last observation."""

    _simulators: Sequence[ProgramEnv]

    def __init__(self, name: str, groups: Mapping[str, Group], envs: Sequence[ProgramEnv]) -> None:
        super().__init__(name, groups, envs)
        self._steps = [partial(self._step, place, env) for place, env in enumerate(envs)]
        self._is_new: set[ProgramEnv] = set()

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        self._seed, self._is_new = seed, set()
        return super().reset(seed)

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        each, self.lost = as_list(self._group.action_space, actions[self._policy]), []
        for env, action, ended in zip(self._simulators, each, self.ended.tolist(), strict=True):
            try:
                if ended:
                    env.begin_reset(self._next_seed() if env in self._is_new else None)
                else:
                    env.begin_step(action)
            except SimulatorError:
                pass  # It is asked again when its answer is due, and then replaced.
        return super().step(actions)

    def close(self) -> None:
        for env in self._simulators:
            env.begin_close()
        super().close()

    def _step(self, place: int, env: ProgramEnv, action: Any) -> Any:
        try:
            return env.step(action)
        except SimulatorError as error:
            # One that has not survived its first step would fail for ever.
            if not env.has_stepped:
                raise
            self._replace(env, error)
            self.lost.append(place)
            return env.latest, 0.0, False, True, {}

    def _restart(self, env: Any, _: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        try:
            result = super()._restart(env, None)
        except SimulatorError as error:
            if not env.has_stepped:
                raise
            self._replace(env, error)
            env.begin_reset(self._next_seed())
            result = super()._restart(env, None)
        self._is_new.discard(env)
        return result

    def _replace(self, env: ProgramEnv, error: SimulatorError) -> None:
        log.warning("a simulator starts again, and its episode is lost: %s", error)
        env.restart()
        self._is_new.add(env)

    def _next_seed(self) -> int:
        return seeds(self._seed.spawn(1)[0], 1)[0]
