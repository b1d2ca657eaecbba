"""What a learner tells the outside: its progress while it runs, and how it ended."""

from enum import IntEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from rljob.spec.cost import Cost

Reason = Literal[
    "TargetReached",
    "BudgetSpent",
    "StoppedByCallback",
    "TargetNotReached",
    "ConstraintsBroken",
    "NotTrained",
    "InvalidJob",
    "TrainingError",
    "Interrupted",
]


class ExitStatus(IntEnum):
    """The learner's exit status. Any other is a crash."""

    SUCCEEDED = 0
    TARGET_MISSED = 3
    HOPELESS = 4
    INTERRUPTED = 143


class _Report(BaseModel):
    # Unknown fields are ignored, since a job's image may be newer than the operator's.
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, allow_inf_nan=False)

    def to_json(self, indent: int | None = None) -> str:
        return self.model_dump_json(by_alias=True, indent=indent)


class GroupProgress(_Report):
    env_steps: int = 0
    mean_return: float | None = None


class Progress(_Report):
    """Served as JSON at `/progress` on the learner's metrics port."""

    env_steps: int = 0
    updates: int = 0
    env_steps_per_second: float = 0
    updates_per_second: float = 0
    bottleneck: Literal["actors", "learner"] = "actors"
    mean_return: float | None = None
    rating: float | None = None
    win_rates: dict[str, float] | None = None
    actors: int = 0
    """Those that are connected, to any of the job's learners."""
    learner_waiting: float = 0
    """The share of recent time in which the learner had no data to train on."""
    actors_waiting: float | None = None
    """The share of recent time in which an actor held no credit. Only the transport knows it."""
    storage_error: str | None = None
    """Why the last write to the run's folder failed, until one succeeds."""
    device: str | None = None
    """What the learner trains on, once it has chosen."""
    testing: bool = False
    """Training waits for a test of the policy."""
    groups: dict[str, GroupProgress] | None = None
    cost: Cost | None = None


class Estimate(_Report):
    """A mean over episodes."""

    mean: float
    interval: tuple[float, float] | None = None
    """The 95% confidence interval of the mean. One episode has none."""


class Metric(Estimate):
    """The job's `evaluation.metric`."""

    name: str
    minimize: bool = False


class GroupResult(_Report):
    """The fields of a `Result`, for one group of actors. Its tests are those of its environment."""

    env_steps: int = 0
    episodes: int = 0
    mean_return: float | None = None
    interval: tuple[float, float] | None = None
    test_episodes: int = 0
    metric: Metric | None = None
    info: dict[str, Estimate] | None = None
    training_return: float | None = None
    evaluation_return: float | None = None
    rating: float | None = None
    win_rates: dict[str, float] | None = None


class Result(_Report):
    """`result.json`, and the learner's termination message."""

    phase: Literal["Succeeded", "Failed", "Suspended"]
    reason: Reason
    message: str
    env_steps: int = 0
    trained_steps: int = 0
    updates: int = 0
    episodes: int = 0
    dataset_steps: int | None = None
    """The steps that were read from `spec.dataset`, the held-out ones too."""
    mean_return: float | None = None
    """The saved policy's, in a test whose episodes had no part in choosing it. See `is_tested`."""
    interval: tuple[float, float] | None = None
    """The 95% confidence interval of `mean_return`."""
    test_episodes: int = 0
    metric: Metric | None = None
    """In the same test."""
    info: dict[str, Estimate] | None = None
    """Each of `infoMetrics`, in the same test."""
    training_return: float | None = None
    """The mean of the latest training episodes."""
    evaluation_return: float | None = None
    """That of the evaluation that chose the saved policy, and so biased upwards."""
    rating: float | None = None
    win_rates: dict[str, float] | None = None
    """In the same test as `mean_return`."""
    seconds: float = 0
    groups: dict[str, GroupResult] | None = None
    cost: Cost | None = None

    @classmethod
    def of_error(cls, message: str, invalid_job: bool) -> "Result":
        reason: Reason = "InvalidJob" if invalid_job else "TrainingError"
        return cls(phase="Failed", reason=reason, message=message.strip())

    @property
    def is_verdict(self) -> bool:
        """The run came to its end, with no error or interruption."""
        return self.reason not in ("InvalidJob", "TrainingError", "Interrupted")

    @property
    def is_tested(self) -> bool:
        """Only then is `mean_return` known to be what the saved policy earns."""
        return self.test_episodes > 0

    @property
    def exit_status(self) -> ExitStatus:
        if self.phase == "Succeeded":
            return ExitStatus.SUCCEEDED
        if self.phase == "Suspended":
            return ExitStatus.INTERRUPTED
        if self.is_verdict:
            return ExitStatus.TARGET_MISSED
        return ExitStatus.HOPELESS
