"""Whether the episodes of an evaluation or a test keep the job's constraints."""

from collections.abc import Callable, Iterator

from rljob.spec.job import Spec
from rljob.spec.sections.constraints import Constraint
from rljob_learner.training.episodes.scores import Scores, estimate

_CONFIDENCE = 0.8


def excess(spec: Spec, scores: Scores, end: Callable[..., float] | None = None) -> float:
    """How far the means are beyond their limits, as shares of those. It is 0 if all are kept.

    With `end`, which is `max` or `min`, it takes the worse or the better end of each interval.
    """
    total = 0.0
    for each in spec.constraints or ():
        if not (values := scores[each.metric]):
            return float("inf")
        found = estimate(values, _CONFIDENCE)
        beyond = (end or max)(map(each.excess, (end and found.interval) or [found.mean]))
        total += max(0.0, beyond - _rounding(each)) / (abs(each.limit) or 1)
    return total


def breaches(spec: Spec, scores: Scores) -> Iterator[tuple[str, bool]]:
    """Each limit that a mean is beyond, in words, and whether the test leaves no doubt of it."""
    for each in spec.constraints or ():
        if not (values := scores[each.metric]):
            yield f"no episode had a value for {each.metric}", True
        elif each.excess((found := estimate(values)).mean) > _rounding(each):
            side = "above" if each.sign > 0 else "below"
            is_clear = min(map(each.excess, found.interval or [found.mean])) > 0
            yield f"{each.metric} is {found.mean:.4g}, {side} its limit {each.limit:g}", is_clear


def _rounding(constraint: Constraint) -> float:
    """Costs may be float32."""
    return 2**-20 * abs(constraint.limit)
