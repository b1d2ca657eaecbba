"""`spec.constraints`: limits that the policy must keep while it earns its return."""

from typing import Any

from pydantic import Field

from rljob.spec.sections.base import Name, Section
from rljob.spec.sections.rules import exactly_one_of

MAX_CONSTRAINTS = 8


class Constraint(Section):
    """A limit on the mean, over episodes, of something that the environment reports in `info`."""

    metric: Name
    """As in `infoMetrics`, to which it is added: a key at an episode's end, or `sum(KEY)`."""
    max: float | None = None
    """The most that it may be."""
    min: float | None = None
    """The least that it may be."""
    rate: float = Field(0.03, gt=0, le=1)
    """How fast its multiplier moves in each round. Lower it if the metric swings."""

    rules = (exactly_one_of("max", "min"),)

    @property
    def limit(self) -> float:
        return (self.min or 0.0) if self.max is None else self.max

    @property
    def sign(self) -> int:
        return -1 if self.max is None else 1

    @property
    def name(self) -> str:
        return f"{self.metric} at {'least' if self.max is None else 'most'}"

    def excess(self, value: float) -> float:
        """How far it is beyond the limit. It is negative within."""
        return self.sign * (value - self.limit)


def with_defaults(spec: dict[str, Any]) -> dict[str, Any]:
    """A constrained job reports its metrics, and evaluates with drawn actions, as it trains."""
    metrics = [each.get("metric") for each in spec["constraints"] if isinstance(each, dict)]

    def reporting(environment: Any, otherwise: list[str] | None) -> Any:
        if not isinstance(environment, dict):
            return environment
        if not isinstance(listed := environment.get("infoMetrics", otherwise), list):
            return environment
        more = dict.fromkeys(m for m in metrics if m and isinstance(m, str) and m not in listed)
        return environment | {"infoMetrics": [*listed, *more]}

    if isinstance(evaluation := spec.get("evaluation") or {}, dict):
        evaluation = {"explore": True} | evaluation
        evaluation["environment"] = reporting(evaluation.get("environment"), None)
    return spec | {"environment": reporting(spec.get("environment"), []), "evaluation": evaluation}
