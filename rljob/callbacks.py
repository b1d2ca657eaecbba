"""Your own code, called by the learner as a run goes on."""

from collections.abc import Mapping
from typing import Any, Protocol, SupportsFloat


class Training(Protocol):
    """The run, as a callback sees it."""

    @property
    def env_steps(self) -> int:
        """The env steps so far, with those before a resume."""

    @property
    def updates(self) -> int:
        """The updates so far."""

    @property
    def folder(self) -> str:
        """The run's folder, as a path or a URI."""

    def recent_returns(self, episodes: int) -> list[float]:
        """The returns of up to that many of the latest training episodes, within `stop.window`."""

    def log(self, name: str, value: SupportsFloat) -> None:
        """Sets the metric `callback/NAME`, which keeps this value until the next."""

    def get(self, target: str) -> float | None:
        """A target's value in effect now. It is None for an attribute that nothing has set."""

    def set(self, target: str, value: SupportsFloat) -> None:
        """Changes what a schedule could, such as `environment.level`, in place of any schedule."""

    def stop(self, message: str = "") -> None:
        """Ends the run, and saves it as at the end of its budget."""


class Callback:
    """Override any of these methods. Training waits for them, and an exception fails the run."""

    def after_update(self, training: Training) -> None:
        """Is called after each update, so it should take well under a millisecond."""

    def after_report(self, training: Training, progress: Mapping[str, float | None]) -> None:
        """Is called about once a second, with the newest row of `progress.csv`."""

    def after_evaluation(self, training: Training, scores: Mapping[str, float | None]) -> None:
        """`scores` has `evaluation_return`, and `evaluation_info/KEY` for each info metric."""

    def after_checkpoint(self, training: Training) -> None:
        """Is called once a checkpoint is whole in the run's folder."""

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps: numbers, text, arrays and tensors, in dicts, lists or tuples."""
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Takes what `state_dict` gave, when a run resumes."""
