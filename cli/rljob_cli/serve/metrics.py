"""The server's metrics for Prometheus."""

import math
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from http import HTTPStatus
from itertools import accumulate

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

_SECONDS = (0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, math.inf)


class _RequestSeconds(Collector):
    """Only the event loop counts. A `Histogram`'s locks would take a twentieth of its time."""

    def __init__(self) -> None:
        self._rows = defaultdict[tuple[str, int], list[float]](lambda: [0] * (len(_SECONDS) + 1))
        """Each has a count for every bucket, and then the sum."""

    def count(self, protocol: str, status: HTTPStatus, since: float) -> None:
        row, seconds = self._rows[protocol, status], time.perf_counter() - since
        row[bisect_left(_SECONDS, seconds)] += 1
        row[-1] += seconds

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(
            "rljob_serve_request_seconds",
            "From an inference request's arrival to its answer.",
            labels=["protocol", "status"],
        )
        for (protocol, status), (*counts, total) in self._rows.copy().items():
            buckets = zip(map(floatToGoString, _SECONDS), accumulate(counts), strict=True)
            family.add_metric([protocol, f"{status:d}"], list(buckets), total)
        yield family


class Metrics(Collector):
    def __init__(self, server: str | None = None) -> None:
        """`server` is the RLServer's name, if it is one's."""
        disable_created_metrics()
        self._labels = {"rlserver": server} if server else {}
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(seconds := _RequestSeconds())
        self.count = seconds.count
        self.batch_rows = Histogram(
            "rljob_serve_batch_rows",
            "Observations in a pass of the network.",
            registry=registry,
            buckets=[4**power for power in range(7)],
        )
        self.episodes = Gauge(
            "rljob_serve_open_episodes", "Those with a memory.", registry=registry
        )
        self.env_steps = Gauge(
            "rljob_serve_policy_env_steps", "When the served policy was taken.", registry=registry
        )
        self.reloads = Counter(
            "rljob_serve_reloads", "Newer policies found.", ["outcome"], registry=registry
        )
        self.decisions = Counter(
            "rljob_serve_decisions", "Those for the log.", ["outcome"], registry=registry
        )
        # A rate needs the zero that comes before the first loss.
        self.decisions.labels("dropped")

    def collect(self) -> Iterator[Metric]:
        for family in self._registry.collect():
            family.samples = [s._replace(labels=s.labels | self._labels) for s in family.samples]
            yield family
