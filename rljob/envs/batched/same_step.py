"""Vector environments with same-step autoreset, as batches with next-step autoreset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import optree
from gymnasium.vector import VectorEnv

from rljob.envs.batched.base import EnvBatch, Group, Step
from rljob.envs.batched.single_agent import NativeBatch
from rljob.envs.vectors import tensors
from rljob.envs.vectors.autoreset import FINAL_OBSERVATION
from rljob.envs.vectors.factories import last_info, last_observations
from rljob.spaces import Tree


class UntilFirstEnd(NativeBatch):
    """Shows each episode's last observation. It is right only until then, as evaluation needs."""

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        steps = super().reset(seed)
        self.current = steps[self._policy].observation
        """What each environment shows now, which after an end is the next episode's start."""
        return steps

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        self.ended = np.zeros(self.count, bool)
        step, before = super().step(actions)[self._policy], self.current
        self.current, ended, infos = step.observation, self.ended, self._infos
        if not ended.any():
            return {self._policy: step}

        def info(lane: int) -> Mapping[str, Any]:
            return last_info(infos, lane) if ended[lane] else step.info(lane)

        observation = self._blamed(self._with_last_observations, before)
        return {self._policy: step._replace(observation=observation, info=info)}

    def _with_last_observations(self, before: Tree) -> Tree:
        ended, infos = self.ended, self._infos
        if self._on_device:
            final = next(
                (self._observed(infos[k]) for k in FINAL_OBSERVATION if k in infos), before
            )
            return tensors.where(ended, final, self.current)
        last = last_observations(self._group.observation_space, infos, ended, before)
        observation = optree.tree_map(np.copy, self.current)
        optree.tree_map(lambda leaf, new: leaf.__setitem__(ended, new), observation, last)
        self._check(observation)
        return observation

    def _executed(self, sent: Tree, infos: Mapping[str, Any]) -> dict[int, Any]:
        """An episode's last step has its report in `final_info`."""
        return super()._executed(sent, infos) | super()._executed(sent, infos.get("final_info", {}))


class TwoLanesEach(EnvBatch):
    """Gives each environment two lanes, which take its episodes in turn.

    A vector environment cannot hold one member back for the step that shows its last observation.
    So one lane shows that observation while the other begins the next episode, and no step is lost
    or taken with a wrong action.
    """

    def __init__(self, name: str, groups: Mapping[str, Group], envs: VectorEnv) -> None:
        super().__init__(name, groups, 2 * envs.num_envs)
        self._inner, self._simulators = UntilFirstEnd(name, groups, envs), [envs]
        [self._policy], self.normalizers = groups, self._inner.normalizers

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        self._active = np.arange(0, self.count, 2)
        return self._spread(self._inner.reset(seed)[self._policy])

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        batch = self._copy(self._policy, actions[self._policy])
        active = optree.tree_map(lambda leaf: leaf[self._active], batch)
        return self._spread(self._inner.step({self._policy: active})[self._policy])

    def keep_on_device(self) -> bool:
        return self._inner.keep_on_device()

    def for_evaluation(self) -> EnvBatch:
        return self._inner.for_evaluation()

    def _spread(self, step: Step) -> dict[str, Step]:
        acted, ended = self._active, self._inner.ended
        self._active = acted ^ ended

        def at(lanes: np.ndarray, values: np.ndarray) -> np.ndarray:
            spread = np.zeros(self.count, values.dtype)
            spread[lanes] = values
            return spread

        def observed(shown: Any, current: Any) -> Any:
            if tensors.is_tensor(current):
                return tensors.where(at(acted, ended), *tensors.doubled((shown, current)))
            spread = current.repeat(2, axis=0)
            spread[acted[ended]] = shown[ended]
            return spread

        spread = Step(
            observation=optree.tree_map(observed, step.observation, self._inner.current),
            reward=at(acted, step.reward),
            terminated=at(acted, step.terminated),
            first=at(self._active, step.first | ended),
            valid=at(self._active, np.ones_like(ended)),
            executed={int(acted[env]): action for env, action in step.executed.items()},
            info=lambda lane: step.info(lane // 2),
            earned=None if step.earned is None else at(acted, step.earned),
        )
        return {self._policy: spread}
