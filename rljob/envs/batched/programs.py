"""Programs that are all asked before any is heard, so that they work at the same time."""

from collections.abc import Mapping, Sequence

from rljob.envs.batched.base import Group, Step, as_list
from rljob.envs.batched.single_agent import PlainBatch
from rljob.envs.programs.env import ProgramEnv
from rljob.spaces import Tree


class ProgramBatch(PlainBatch):
    _simulators: Sequence[ProgramEnv]

    def __init__(self, name: str, groups: Mapping[str, Group], envs: Sequence[ProgramEnv]) -> None:
        super().__init__(name, groups, envs)

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        each = as_list(self._group.action_space, actions[self._policy])
        for env, action, ended in zip(self._simulators, each, self.ended.tolist(), strict=True):
            if ended:
                env.begin_reset()
            else:
                env.begin_step(action)
        return super().step(actions)

    def close(self) -> None:
        for env in self._simulators:
            env.begin_close()
        super().close()
