"""The entries of `infoMetrics`: a key of `info`, or `sum(KEY)` or `mean(KEY)`."""

import re
from collections.abc import Sequence
from typing import Any

from rljob.envs.results import NUMBERS, one_number

_TOTAL = re.compile(r"(sum|mean)\((.+)\)")


def parsed(metric: str) -> tuple[str | None, str]:
    """`sum`, `mean` or None, and the key."""
    return (match[1], match[2]) if (match := _TOTAL.fullmatch(metric)) else (None, metric)


def keys_read(metrics: Sequence[str]) -> list[str]:
    """The keys of `info` that a tracker of those looks at."""
    return [*metrics, *(key for total, key in map(parsed, metrics) if total)]


def number(key: str, value: Any) -> float:
    if isinstance(value, NUMBERS):
        return float(value)
    return float(one_number("infoMetrics", f"info[{key!r}]", value))
