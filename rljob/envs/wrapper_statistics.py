"""The running statistics of wrappers such as Gymnasium's `NormalizeObservation`.

A policy is trained on what such a wrapper makes of the observations, so wherever the policy plays
the wrapper must hold the statistics of training. They travel and are saved as JSON.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from rljob.errors import InputError

NOTE = "wrapperStatistics"
"""Their name among the notes of a policy's weights."""


def normalizers(env: Any) -> list[Any]:
    """The wrappers of one environment, or of a vector, that keep such statistics."""
    found = []
    while (fields := getattr(env, "__dict__", None)) is not None:
        if "obs_rms" in fields and hasattr(type(env), "update_running_mean"):
            found.append(env)
        env = fields.get("env", fields.get("vector"))
    return found


def pooled(each: Sequence[Sequence[Any]]) -> str:
    """Of the `normalizers` of many environments. It is empty if they have none."""
    statistics = []
    for copies in zip(*each, strict=True):
        counts, means, variances = (
            np.array([getattr(copy.obs_rms, name) for copy in copies], np.float64)
            for name in ("count", "mean", "var")
        )
        mean = np.average(means, axis=0, weights=counts)
        variance = np.average(variances + (means - mean) ** 2, axis=0, weights=counts)
        statistics.append([counts.mean(), mean.tolist(), variance.tolist()])
    return json.dumps(statistics) if statistics else ""


def load(each: Sequence[Sequence[Any]], statistics: str, frozen: bool) -> None:
    for wrappers in each if statistics else ():
        try:
            for wrapper, (count, mean, variance) in zip(
                wrappers, json.loads(statistics), strict=True
            ):
                held = wrapper.obs_rms
                held.mean, held.var = (np.reshape(v, held.mean.shape) for v in (mean, variance))
                held.count, wrapper.update_running_mean = count, not frozen
        except (ValueError, TypeError):
            raise InputError(
                "the environment's normalising wrappers are not those that it was trained with"
            ) from None
