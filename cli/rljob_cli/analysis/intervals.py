"""How far a mean can be trusted."""

from collections.abc import Sequence
from statistics import fmean, stdev

import numpy as np

from rljob_cli.display import number

_CONFIDENCE = 0.95


def interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's 95% confidence interval of the mean. One value has none."""
    if (count := len(values)) < 2:
        return None
    half = _t_quantile(count - 1) * stdev(values) / count**0.5
    return fmean(values) - half, fmean(values) + half


def spelled(values: Sequence[float]) -> str:
    """The mean, and half of its interval."""
    if not values:
        return "-"
    bounds = interval(values)
    return number(fmean(values)) + (f" ± {number((bounds[1] - bounds[0]) / 2)}" if bounds else "")


def _t_quantile(freedom: int) -> float:
    """With t = √ν·tan θ, the density of θ is proportional to cos^(ν−1) θ."""
    edges = np.linspace(0, min(np.pi / 2, 10 / freedom**0.5), 10_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return float(freedom**0.5 * np.tan(np.interp(_CONFIDENCE, mass / mass[-1], edges[1:])))
