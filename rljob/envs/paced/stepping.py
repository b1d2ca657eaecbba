"""One simulator, from the actions on a board to its answer there. A worker does little else."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rljob.envs.batched.base import Group, seeds
from rljob.envs.batched.single_agent import PlainBatch
from rljob.envs.batched.vectorize import batch_of
from rljob.envs.paced.board import Board
from rljob.envs.paced.link import Notes
from rljob.envs.programs.env import ProgramEnv
from rljob.spec.sections.agents import Environment


class Stepper:
    """A request may hold a `seed`, which begins a new episode, and `attributes` to set first."""

    def __init__(
        self,
        environment: Environment,
        env: Any,
        groups: Mapping[str, Group],
        board: Board,
        row: int,
    ) -> None:
        name, late = environment.name, bool(environment.late_rewards)
        # A program's own batch would start it again, while all the others wait.
        is_program = isinstance(env, ProgramEnv)
        self.envs = (
            PlainBatch(name, groups, [env]) if is_program else batch_of(name, groups, [env], late)
        )
        self._board, self._row = board, row

    def prepare(self, request: Notes) -> None:
        if "attributes" in request:
            self.envs.rounded = request["rounded"]
            self.envs.set_attributes(request["attributes"])

    @staticmethod
    def first_seed(request: Notes) -> int | None:
        """That which `answer` will reset the environment with."""
        return seeds(np.random.SeedSequence(request["seed"]), 1)[0] if "seed" in request else None

    def actions(self) -> dict[str, Any]:
        return self._board.actions_of(self._row, self.envs.due is not None)

    def answer(self, request: Notes) -> Notes:
        envs = self.envs
        if "seed" in request:
            steps = envs.reset(np.random.SeedSequence(request["seed"]))
        else:
            steps = envs.step(self.actions())
        return self._board.put_answer(self._row, envs, steps)
