"""What rljob needs of an experiment tracker."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rljob.spec.outcome import Result


class TrackedRun(NamedTuple):
    key: str
    """The same for every learner of a run, so that one tracked run carries on across restarts."""
    name: str
    group: str
    """The name of its sweep or search, or else its own."""
    settings: Mapping[str, object]
    """By their paths below `spec`."""
    local_folder: Path | None


class Row(NamedTuple):
    unix_time: float
    env_steps: int
    metrics: Mapping[str, float]


class Tracker(ABC):
    """It is made on the learner's thread, without the network. Its methods may block or raise."""

    @abstractmethod
    def start(self) -> None:
        """Finds or makes the run. Raises InputError for a refusal that a retry would meet again."""

    @abstractmethod
    def log(self, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def finish(self, result: Result, policy: Path | None) -> None:
        """`policy` is a folder that holds the run's manifest and its policy."""


def result_metrics(result: Result) -> dict[str, float]:
    returns = result.model_dump(include={"mean_return", "training_return", "evaluation_return"})
    return {f"result/{name}": value for name, value in returns.items() if value is not None}
