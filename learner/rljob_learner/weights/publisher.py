"""Deciding when actors get new weights."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from rljob._runtime.stopwatch import Stopwatch
from rljob.errors import TrainingError
from rljob.policies.torch_policy import TorchPolicy
from rljob_learner.training.trainer import Trainer
from rljob_learner.weights.parcel import NotFinite, at_once
from rljob_learner.weights.snapshot import Encoder, Snapshot

DEFAULT_MAX_AGE = 32
# Sending this much takes about a fiftieth of a core.
_BYTES_PER_SECOND = 10e6


class WeightsPublisher:
    """Publishes as often as is cheap, and at the latest when the weights are `max_age` updates old.

    If it is `synchronous`, it publishes at every chance and uses no thread, so a run repeats.
    If no actor `collects`, weights are published only to be checked, saved and evaluated.
    """

    latest: Snapshot

    def __init__(
        self,
        policies: Mapping[str, TorchPolicy],
        max_age: int | None,
        stopwatch: Stopwatch,
        synchronous: bool,
        collects: bool = True,
    ) -> None:
        self._encoder, self._stopwatch = Encoder(policies), stopwatch
        self.frozen = self._encoder.frozen
        self.nbytes = self._encoder.nbytes + sum(each.nbytes for each in self.frozen.values())
        self._collects = collects
        self._max_age = 1 if synchronous and collects else max_age or DEFAULT_MAX_AGE
        inline = synchronous or self._encoder.is_quick
        self._submit = at_once if inline else ThreadPoolExecutor(1, "weights").submit
        self._version: int | None = None
        self._published_at = 0.0
        self._unchecked: list[Snapshot] = []
        self.last_finite: Snapshot | None = None
        """The newest published weights that are known to be finite."""

    def offer(self, trainer: Trainer) -> None:
        """Actors take weights with their next credit, which comes only when data is wanted."""
        self._stopwatch.switch("sending")
        latest = self.latest
        if trainer.wants_data and (age := trainer.updates - latest.version):
            affordable = self._published_at + latest.used_bytes / _BYTES_PER_SECOND
            if age >= self._max_age or (self._collects and time.monotonic() >= affordable):
                self.publish(trainer)
        self._check(trainer, wait=False)

    def publish(self, trainer: Trainer) -> Snapshot:
        if self._version != trainer.updates:
            self._version, self._published_at = trainer.updates, time.monotonic()
            self.latest = Snapshot(trainer, self._encoder, self._submit)
            self._unchecked.append(self.latest)
        return self.latest

    def flush(self, trainer: Trainer) -> None:
        """Makes `last_finite` the trainer's weights, or raises TrainingError."""
        self.publish(trainer)
        self._check(trainer, wait=True)

    def _check(self, trainer: Trainer, wait: bool) -> None:
        while self._unchecked and (wait or self._unchecked[0].weights.done()):
            snapshot = self._unchecked[0]
            try:
                snapshot.weights.result()
            except NotFinite as name:
                metrics = ", ".join(f"{k} {v:.3g}" for k, v in trainer.columns().items() if v)
                raise TrainingError(
                    f"update {snapshot.version} left {name} not finite ({metrics}): "
                    "check the model and the scale of rewards, or lower learningRate"
                ) from None
            self.last_finite = self._unchecked.pop(0)
