"""The server's metrics for Prometheus."""

import time
from http import HTTPStatus

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._seconds = Histogram(
            "rljob_serve_request_seconds",
            "From an inference request's arrival to its answer.",
            ["protocol", "status"],
            registry=registry,
            buckets=_SECONDS,
        )
        self._by_labels: dict[tuple[str, int], Histogram] = {}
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

    def count(self, protocol: str, status: HTTPStatus, since: float) -> None:
        # Finding the labels takes longer than the observation.
        if (own := self._by_labels.get((protocol, status))) is None:
            own = self._by_labels[protocol, status] = self._seconds.labels(protocol, status.value)
        own.observe(time.perf_counter() - since)
