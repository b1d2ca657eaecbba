"""The learners of a job, as one of them sees them."""

from collections.abc import Iterable, Sequence
from typing import Any

from rljob.spec.outcome import Result


class LearnerLost(Exception):
    """Another learner is gone, or has been silent for too long."""


class Group:
    """A learner that is alone. Every member of a larger group makes the same calls in turn."""

    rank = 0
    addresses: Sequence[str] = ("",)
    """Where actors reach each learner."""

    @property
    def size(self) -> int:
        return len(self.addresses)

    @property
    def is_leader(self) -> bool:
        """The leader evaluates, keeps the time and writes the run's folder."""
        return self.rank == 0

    def all_gather(self, own: Any) -> list[Any]:
        """Each learner's small value, by rank."""
        return [own]

    def broadcast(self, value: Any) -> Any:
        """The leader's value, of any size."""
        return value

    def close(self) -> None:
        pass


def gravest(results: Iterable[str | None]) -> Result | None:
    """Of each learner's result as JSON, the first that is final, or else the first of any kind."""
    given = map(Result.model_validate_json, filter(None, results))
    return min(given, key=lambda result: result.phase == "Suspended", default=None)
