"""How far a mean can be trusted."""

from collections.abc import Iterable, Sequence
from math import hypot
from statistics import fmean, stdev

import numpy as np


class Strata(list[float]):
    """Samples of several tasks, which count equally, however many values each has."""

    def __init__(self, parts: Iterable[Sequence[float]]) -> None:
        self.parts = [part for part in parts if part]
        super().__init__(value for part in self.parts for value in part)


def mean(values: Sequence[float]) -> float:
    return fmean(map(fmean, _parts(values)))


def interval(values: Sequence[float], confidence: float = 0.95) -> tuple[float, float] | None:
    """Student's confidence interval of the mean, or for `Strata` Welch's. One value has none."""
    parts = _parts(values)
    if min(map(len, parts), default=0) < 2:
        return None
    errors = [stdev(part) / len(part) ** 0.5 for part in parts]
    if not (error := hypot(*errors)):
        return mean(values), mean(values)
    shares = ((own / error) ** 4 / (len(part) - 1) for own, part in zip(errors, parts, strict=True))
    half = t_quantile(max(1, 1 / sum(shares)), confidence) * error / len(parts)
    return mean(values) - half, mean(values) + half


def _parts(values: Sequence[float]) -> Sequence[Sequence[float]]:
    return values.parts if isinstance(values, Strata) else [values]


def t_quantile(freedom: float, confidence: float) -> float:
    """With t = √ν·tan θ, the density of θ is proportional to cos^(ν−1) θ."""
    edges = np.linspace(0, min(np.pi / 2, 10 / freedom**0.5), 10_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return float(freedom**0.5 * np.tan(np.interp(confidence, mass / mass[-1], edges[1:])))
