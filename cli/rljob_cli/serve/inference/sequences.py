"""The episodes that clients have open with a policy that has a memory."""

import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from rljob.policies.acting.memories import Episode
from rljob_cli.serve.inference.model import Lane, Model
from rljob_cli.serve.protocol import Refusal

_LONGEST_ID = 256


class Step(NamedTuple):
    """Where a request stands in its sequence."""

    id: int | str
    starts: bool
    ends: bool

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> "Step":
        key = parameters.get("sequence_id")
        if type(key) not in (int, str) or not key or len(str(key)) > _LONGEST_ID:
            raise Refusal(
                "a step of an episode, as a policy with a memory takes, needs the parameter "
                f"sequence_id: a whole number other than 0, or a text of 1 to {_LONGEST_ID} "
                "characters"
            )
        return cls(key, flag(parameters, "sequence_start"), flag(parameters, "sequence_end"))


def flag(parameters: Mapping[str, Any], name: str) -> bool:
    if not isinstance(value := parameters.get(name, False), bool):
        raise Refusal(f"the parameter {name} must be true or false")
    return value


class Sequence:
    """Each row of its requests is an episode of its own."""

    def __init__(self, model: Model, rows: int) -> None:
        self.model, self.rows, self.used_at = model, rows, 0.0
        self.lanes = [Lane(Episode) for _ in range(rows)]


class Sequences:
    """It holds up to `most` episodes, each until it has been idle for `seconds`."""

    def __init__(
        self, most: int, seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._most, self._seconds, self._clock = most, seconds, clock
        self._open: OrderedDict[int | str, Sequence] = OrderedDict()
        self.episodes = 0

    def find(self, step: Step, rows: int, model: Model, reserved: int) -> Sequence:
        """Nothing changes until `commit`. `reserved` episodes are about to be opened by others."""
        self.expire()
        known = self._open.get(step.id)
        if step.starts:
            if self.episodes + reserved + rows - (known.rows if known else 0) > self._most:
                raise Refusal(
                    f"the limit of {self._most} open episodes is reached: send sequence_end with "
                    "an episode's last request, or raise --max-sequences",
                    HTTPStatus.TOO_MANY_REQUESTS,
                )
            return Sequence(model, rows)
        if known is None:
            raise Refusal(
                f"the sequence {step.id!r} is not open: it needs sequence_start, and expires after "
                f"{self._seconds:g} s without a request"
            )
        if known.rows != rows:
            raise Refusal(f"the sequence {step.id!r} began with {known.rows} rows, not {rows}")
        known.used_at = self._clock()
        self._open.move_to_end(step.id)
        return known

    def commit(self, step: Step, sequence: Sequence) -> None:
        """Call it when the request has been answered."""
        if self._open.get(step.id) is not sequence:
            self._close(step.id)
            self._open[step.id], sequence.used_at = sequence, self._clock()
            self.episodes += sequence.rows
        if step.ends:
            self._close(step.id)

    def expire(self) -> None:
        limit = self._clock() - self._seconds
        while self._open and self._open[oldest := next(iter(self._open))].used_at < limit:
            self._close(oldest)

    def _close(self, key: int | str) -> None:
        if sequence := self._open.pop(key, None):
            self.episodes -= sequence.rows
