"""Aggregates over seeds and tasks, as Agarwal et al. (2021) advise.

Scores are a list with an array [..., seeds] for each task. Every task counts equally.
"""

from collections.abc import Callable, Sequence

import numpy as np

from rljob.spec.outcome import Estimate

Scores = Sequence[np.ndarray]

_RESAMPLES, _AT_ONCE = 10_000, 250


def mean(scores: Scores) -> np.ndarray:
    return np.asarray(np.mean([each.mean(-1) for each in scores], 0))


def interquartile_mean(scores: Scores) -> np.ndarray:
    """The mean of all runs but the lowest and the highest quarter, rounded down to whole runs."""
    values = np.concatenate(scores, -1)
    weights = np.concatenate([np.full(n := each.shape[-1], 1 / n / len(scores)) for each in scores])
    order, cut = values.argsort(-1), (len(weights) // 4) / len(weights)
    ends = weights[order].cumsum(-1)
    kept = ends.clip(cut, 1 - cut) - (ends - weights[order]).clip(cut, 1 - cut)
    return np.asarray((np.take_along_axis(values, order, -1) * kept).sum(-1) / kept.sum(-1))


def probability_of_improvement(scores: Scores, others: Scores) -> np.ndarray:
    """That a run beats one of the others on a task that is picked at random. A tie counts half."""
    signs = (np.sign(a[..., None] - b[..., None, :]) for a, b in zip(scores, others, strict=True))
    return np.asarray(np.mean([(1 + each.mean((-2, -1))) / 2 for each in signs], 0))


def bootstrapped(statistic: Callable[..., np.ndarray], *samples: Scores) -> Estimate:
    """With a 95% percentile interval, for which each task's seeds are drawn again apart.

    A task with one seed shows nothing of its spread, and leaves it without an interval.
    """
    found, random = float(statistic(*samples)), np.random.default_rng(0)
    if any(len(each) < 2 for scores in samples for each in scores):
        return Estimate(mean=found)

    def drawn(scores: Scores) -> Scores:
        return [random.choice(each, (_AT_ONCE, len(each))) for each in scores]

    again = [statistic(*map(drawn, samples)) for _ in range(_RESAMPLES // _AT_ONCE)]
    low, high = np.percentile(again, [2.5, 97.5]).tolist()
    return Estimate(mean=found, interval=(low, high))
