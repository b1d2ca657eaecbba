"""What each step costs under a job's constraints, for the unroll that holds the step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rljob.data.unroll import COSTS, Unroll
from rljob.rollout.info_metrics import number, parsed
from rljob.spec.sections.constraints import Constraint


class StepCosts:
    """A lane's costs wait in order until its steps are cut into an unroll."""

    def __init__(self, constraints: Sequence[Constraint], lanes: int) -> None:
        self._constraints = [(each, *parsed(each.metric)) for each in constraints]
        self._waiting: list[list[list[float]]] = [[] for _ in range(lanes)]

    def add(self, lane: int, info: Mapping[str, Any], is_last: bool) -> None:
        self._waiting[lane].append([_cost(*each, info, is_last) for each in self._constraints])

    def written_into(self, unroll: Unroll, lanes: Sequence[int]) -> Unroll:
        valid = unroll.valid[:-1]
        costs = np.zeros((*valid.shape, len(self._constraints)), np.float32)
        for column, lane in enumerate(lanes):
            if count := np.count_nonzero(valid[:, column]):
                costs[valid[:, column], column] = self._waiting[lane][:count]
                del self._waiting[lane][:count]
        return unroll._replace(extras=unroll.extras | {COSTS: costs})


def _cost(
    constraint: Constraint, total: str | None, key: str, info: Mapping[str, Any], is_last: bool
) -> float:
    """An episode's costs add up to its metric, or have the sign of its excess over the limit."""
    if key not in info or not (total or is_last):
        return 0.0
    if not np.isfinite(value := number(key, info[key])):
        return 0.0
    return constraint.sign * value if total == "sum" else constraint.excess(value)
