"""What tested policies earn, over the seeds that they were trained with."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from rljob.rollout.intervals import interval
from rljob.spec.outcome import Estimate, Result
from rljob_cli.display import number


def tested_return(result: Result | None) -> Estimate | None:
    if result is None or not result.is_tested or result.mean_return is None:
        return None
    return Estimate(mean=result.mean_return, interval=result.interval)


def over_seeds(runs: Iterable[tuple[int, Estimate | None]]) -> Estimate | None:
    """Takes each run's seed and estimate. One seed has only the interval of its own episodes.

    Runs of one seed count once, since they may be copies of each other.
    """
    by_seed = defaultdict[int, list[Estimate]](list)
    for seed, estimate in runs:
        if estimate:
            by_seed[seed].append(estimate)
    if not (means := [fmean(each.mean for each in own) for own in by_seed.values()]):
        return None
    if len(means) > 1:
        return Estimate(mean=fmean(means), interval=interval(means))
    [own] = by_seed.values()
    bounds = [each.interval for each in own if each.interval]
    around = (min(low for low, _ in bounds), max(high for _, high in bounds)) if bounds else None
    return Estimate(mean=means[0], interval=around)


def spelled(estimate: Estimate | None) -> str:
    """The mean, and half of its interval."""
    if estimate is None:
        return "-"
    bounds = estimate.interval
    return number(estimate.mean) + (f" ± {number((bounds[1] - bounds[0]) / 2)}" if bounds else "")
