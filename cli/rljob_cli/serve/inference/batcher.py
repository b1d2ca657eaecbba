"""Answering all the requests that have come meanwhile with one pass of the network.

No request waits for others to join it. A pass that may be slow runs on a thread of its own, so
that health checks are answered meanwhile. One that is known to be quick runs on the event loop,
since handing it over and back would take longer than the pass.
"""

import asyncio
import logging
import queue
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from itertools import accumulate, pairwise

from rljob.errors import InputError
from rljob_cli.serve.inference.decisions import Answered, DecisionLog
from rljob_cli.serve.inference.model import Model, Tensors
from rljob_cli.serve.inference.sequences import Sequence, Sequences, Step, flag
from rljob_cli.serve.limits.budget import Budget
from rljob_cli.serve.metrics import Metrics
from rljob_cli.serve.protocol import Refusal, Request

log = logging.getLogger(__name__)

_MOST_WAITING = 10_000
# A call's task and other objects.
_CALL_BYTES = 4096
_QUICK_SECONDS = 0.001


@dataclass(slots=True)
class _Call:
    request: Request
    rows: int
    size: int
    explore: bool
    step: Step | None
    future: "asyncio.Future[Tensors]"
    logged_step: Step | None
    """A policy with no memory needs no sequence, but its log shows any that a client names."""
    sequence: Sequence | None = None
    result: Tensors | Refusal | None = None


class Batcher:
    def __init__(
        self,
        model: Model,
        sequences: Sequences,
        metrics: Metrics,
        budget: Budget,
        decisions: DecisionLog | None = None,
    ) -> None:
        self._decisions, model.gives_propensities = decisions, decisions is not None
        self.model, self._sequences, self._metrics = model, sequences, metrics
        self._budget, self._loop = budget, asyncio.get_running_loop()
        self._waiting: deque[_Call] = deque()
        self._busy = False
        self._predictable, self._quick_rows = model.has_steady_cost, 0
        self._turn = threading.Lock()
        """Held by whichever thread touches a model or a sequence."""
        self._work: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        threading.Thread(target=self._do_work, name="inference", daemon=True).start()

    def infer(self, request: Request) -> "asyncio.Future[Tensors]":
        rows = self.model.rows(request)
        if len(self._waiting) >= _MOST_WAITING:
            raise Refusal("too many requests are waiting", HTTPStatus.TOO_MANY_REQUESTS)
        # Those that are not read could be of any size.
        parameters, request.parameters = request.parameters, {}
        step = Step.of(parameters) if self.model.has_memory else None
        logged_step = step
        if self._decisions:
            request.id = request.id or secrets.token_hex(12)
            logged_step = Step.of(parameters) if parameters.get("sequence_id") else None
        explore, size = flag(parameters, "explore"), request.size + _CALL_BYTES
        size += rows * self.model.action_bytes
        for array in request.inputs.values():
            size += array.nbytes
        self._budget.take(size)
        future = self._loop.create_future()
        self._waiting.append(_Call(request, rows, size, explore, step, future, logged_step))
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._gather)
        return future

    def between_passes(self, function: Callable[[], None]) -> None:
        def in_turn() -> None:
            with self._turn:
                function()

        self._work.put(in_turn)

    def replace(self, newer: Model) -> None:
        """With the same settings, open episodes keep their memory, as they do in training.

        With others, they end with the policy that they began with.
        """
        if self.model.torch_policy.spec == newer.torch_policy.spec:
            self.model.torch_policy.load_weights(newer.torch_policy.weights())
            self.model.torch_policy.explores = newer.torch_policy.explores
            self.model.env_steps = newer.env_steps
        else:
            newer.gives_propensities = self.model.gives_propensities
            self.model, self._quick_rows = newer, 0
            self._predictable &= newer.has_steady_cost

    def _gather(self) -> None:
        """Requests that the loop has just read need its next turn to get here."""
        self._loop.call_soon(self._dispatch)

    def _dispatch(self) -> None:
        """A sequence's requests go into separate passes, in the order in which they came."""
        calls, rows, ids = list[_Call](), 0, set[int | str]()
        waiting, most = self._waiting, self.model.pass_rows
        while waiting and (rows + (call := waiting[0]).rows <= most or not calls):
            if call.step:
                if call.step.id in ids:
                    break
                ids.add(call.step.id)
            calls.append(waiting.popleft())
            rows += call.rows
        self._busy = bool(calls)
        if not calls:
            return
        if rows > self._quick_rows or not self._turn.acquire(blocking=False):
            self._work.put(lambda: self._answer_on_thread(calls, rows))
            return
        try:
            self._answer(calls, rows)
        finally:
            self._turn.release()
            # These are answered before the next pass holds up the loop.
            self._deliver(calls)
            self._loop.call_soon(self._gather)

    def _answer_on_thread(self, calls: list[_Call], rows: int) -> None:
        def go_on() -> None:
            self._dispatch()
            self._deliver(calls)

        try:
            with self._turn:
                self._answer(calls, rows)
        finally:
            self._loop.call_soon_threadsafe(go_on)

    def _deliver(self, calls: list[_Call]) -> None:
        for call in calls:
            self._budget.free += call.size
            if call.future.cancelled():
                continue
            if isinstance(call.result, dict):
                call.future.set_result(call.result)
            else:
                call.future.set_exception(call.result or _failure("see the server's log"))

    def _do_work(self) -> None:
        while True:
            try:
                self._work.get()()
            except Exception:
                log.exception("the inference thread met an error")

    def _answer(self, calls: list[_Call], rows: int) -> None:
        # The thread's own time leaves out its waits for the GIL.
        since, reserved = time.thread_time(), 0
        groups: dict[tuple[Model, bool], list[_Call]] = {}
        for call in calls:
            try:
                if call.step:
                    call.sequence = self._sequences.find(call.step, call.rows, self.model, reserved)
                    reserved += call.rows * call.step.starts
            except Refusal as refusal:
                call.result = refusal.settled()
                continue
            model = call.sequence.model if call.sequence else self.model
            groups.setdefault((model, call.explore), []).append(call)
        for (model, _), group in groups.items():
            self._run(model, group)
        if time.thread_time() - since > _QUICK_SECONDS:
            self._quick_rows = min(self._quick_rows, rows - 1)
        elif self._predictable and all(type(call.result) is dict for call in calls):
            self._quick_rows = max(self._quick_rows, rows)

    def _run(self, model: Model, calls: list[_Call]) -> None:
        lanes = [lane for call in calls if call.sequence for lane in call.sequence.lanes]
        try:
            outputs = model.act([call.request.inputs for call in calls], lanes, calls[0].explore)
        except InputError as error:
            # Nothing has changed yet, and the others must not suffer for one request's value.
            if len(calls) > 1:
                self._run(model, calls[: len(calls) // 2])
                self._run(model, calls[len(calls) // 2 :])
            else:
                calls[0].result = Refusal(str(error))
            return
        except Exception as error:
            log.exception("the policy failed")
            for call in calls:
                call.result = _failure(f"{type(error).__name__}: {error!s:.200}")
                if call.step and call.sequence:
                    self._sequences.commit(call.step._replace(ends=True), call.sequence)
            return
        ends = list(accumulate((call.rows for call in calls), initial=0))
        self._metrics.batch_rows.observe(ends[-1])
        for call, (start, end) in zip(calls, pairwise(ends), strict=True):
            call.result = own = {}
            for name in call.request.outputs or model.signature.outputs:
                own[name] = outputs[name][start:end]
            if self._decisions:
                decided = {name: array[start:end] for name, array in outputs.items()}
                known = (
                    call.request.id,
                    call.logged_step,
                    time.time(),
                    model.env_steps,
                    call.explore,
                )
                self._decisions.add(Answered(*known, model.whole(call.request.inputs) | decided))
            if call.step and call.sequence:
                self._sequences.commit(call.step, call.sequence)


def _failure(cause: str) -> Refusal:
    return Refusal(f"the policy failed: {cause}", HTTPStatus.INTERNAL_SERVER_ERROR)
