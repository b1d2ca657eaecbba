"""What rljob needs of an experiment tracker."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from rljob.spec.outcome import GroupResult, Result
from rljob.storage.folders import Folder


class TrackedRun(NamedTuple):
    key: str
    """The same for every learner of a run, so that one tracked run carries on across restarts."""
    name: str
    group: str
    """The name of its sweep or search, or else its own."""
    settings: Mapping[str, object]
    """By their paths below `spec`."""
    folder: Folder


class Row(NamedTuple):
    unix_time: float
    env_steps: int
    metrics: Mapping[str, float]


class Tracker(Protocol):
    """It is made on the learner's thread, without the network. Its methods may block or raise."""

    def start(self) -> None:
        """Finds or makes the run. Raises InputError for a refusal that a retry would meet again."""

    def log(self, rows: Sequence[Row]) -> None: ...

    def log_video(self, env_steps: int, path: Path) -> None:
        """The file is gone once this returns."""

    def finish(self, result: Result, policy: Path | None) -> None:
        """`policy` is a folder that holds the run's manifest and its policy."""


def result_metrics(result: Result) -> dict[str, float]:
    """A result with no test has no `mean_return`, and a tracker must not show another as that."""
    figures = _figures(result)
    for group, own in (result.groups or {}).items():
        figures |= {f"group/{group}/{name}": value for name, value in _figures(own).items()}
    return {f"result/{name}": value for name, value in figures.items() if value is not None}


def _figures(result: Result | GroupResult) -> dict[str, float | None]:
    figures = result.model_dump(include={"training_return", "evaluation_return"})
    if result.test_episodes:
        figures |= {"mean_return": result.mean_return, "test_episodes": result.test_episodes}
        figures |= _bounds("interval", result.interval)
    if metric := result.metric:
        figures |= {"metric": metric.mean} | _bounds("metric_interval", metric.interval)
    figures |= {f"info/{key}": each.mean for key, each in (result.info or {}).items()}
    figures |= {f"win_rate/{name}": rate for name, rate in (result.win_rates or {}).items()}
    return figures


def _bounds(name: str, interval: tuple[float, float] | None) -> dict[str, float]:
    return {f"{name}_low": interval[0], f"{name}_high": interval[1]} if interval else {}
