"""The interface between the training loop and whatever feeds it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rljob.data.unroll import Unroll
from rljob.envs.agents import AgentSpaces
from rljob.rollout.episodes import Episodes
from rljob_learner.budget import Budget
from rljob_learner.evaluation.cohorts import Cohort

POLL_SECONDS = 0.1
"""The longest that a source waits at a time, so that the loop still notices signals and timers."""


class EnvSpec(NamedTuple):
    """What a run must know of its environment before it can build networks."""

    agents: dict[str, AgentSpaces]
    lanes_per_agent: int = 1
    state_space: str = ""
    """As JSON, if the job has a central critic."""
    integer_attributes: Sequence[str] = ()


class Experience(NamedTuple):
    """One unroll for each trained policy, and what was seen while they were collected."""

    unrolls: Mapping[str, Unroll]
    stream: Hashable
    """The unrolls continue the last ones of the same stream."""
    weights_version: int
    statistics: Mapping[str, Mapping[str, np.ndarray]]
    """What each policy's connectors observed."""
    episodes: Mapping[str, Episodes]
    cohorts: Sequence[Cohort] = ()
    """Those of the judged policy that count from now on."""
    wrapper_statistics: str = ""


class Source(ABC):
    """Gives experience. It may collect ahead, as actors under credit do, or only on demand."""

    @abstractmethod
    def env_spec(self) -> EnvSpec | None:
        """None if it is not known within `POLL_SECONDS`."""

    @abstractmethod
    def next(self, wait: bool) -> Sequence[Experience]:
        """With `wait`, the trainer can do nothing until it gets more. It may still get none.

        It is called only once the weights that are due have been published, so a synchronous
        source can collect with the newest.
        """

    def receive(self, timeout: float) -> None:
        """Attends to whatever feeds it, without asking for experience."""
        time.sleep(timeout)

    def in_rounds(self, budget: Budget, actors: int, straggler_seconds: float | None) -> "Source":
        """The source for an algorithm that takes only what its newest weights have collected."""
        return self
