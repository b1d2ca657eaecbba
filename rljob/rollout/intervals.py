"""How far a mean can be trusted."""

from collections.abc import Sequence
from statistics import fmean, stdev

import numpy as np


def interval(values: Sequence[float], confidence: float = 0.95) -> tuple[float, float] | None:
    """Student's confidence interval of the mean. One value has none."""
    if (count := len(values)) < 2:
        return None
    half = _t_quantile(count - 1, confidence) * stdev(values) / count**0.5
    return fmean(values) - half, fmean(values) + half


def _t_quantile(freedom: int, confidence: float) -> float:
    """With t = √ν·tan θ, the density of θ is proportional to cos^(ν−1) θ."""
    edges = np.linspace(0, min(np.pi / 2, 10 / freedom**0.5), 10_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return float(freedom**0.5 * np.tan(np.interp(confidence, mass / mass[-1], edges[1:])))
