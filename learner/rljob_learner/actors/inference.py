"""Central inference: many actors' requests, answered by one forward pass."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from rljob.connectors import Inputs, Outputs, below
from rljob.data import cuda_graphs
from rljob.networks.precision import Precision
from rljob.policies.batching import join_inputs, split_outputs
from rljob.policies.torch_policy import TorchPolicy
from rljob.spec.experiment import split_targets
from rljob_learner.weights.snapshot import NotFinite, Snapshot

MOST_REQUESTS = 1024
LONGEST_WAIT_SECONDS = 0.005
_POLL_SECONDS = 0.1
# A larger batch takes so long that launching its kernels one by one adds little.
_MOST_CAPTURED_LANES = 1024


class Request(NamedTuple):
    inputs: Mapping[str, Inputs]
    positions: Mapping[str, torch.Tensor] | None
    """None in an evaluation."""
    respond: Callable[[Mapping[str, Outputs], int], None]
    """Takes each policy's outputs, and the version of the weights that gave them."""
    made_at: float


@dataclass
class Totals:
    batches: int = 0
    requests: int = 0
    waited_seconds: float = 0.0


class _Replica:
    """Networks of its own, since those that are being trained change in mid-pass."""

    def __init__(
        self, policies: Mapping[str, TorchPolicy], device: torch.device, precision: Precision
    ) -> None:
        self._policies = {name: TorchPolicy(policy.spec) for name, policy in policies.items()}
        for name, policy in self._policies.items():
            policy.load_weights(policies[name].weights())
            policy.move_to(device, precision)
        self.wanted: Snapshot | None = None
        self._version: int | None = None
        self._stream: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        if device.type == "cuda":
            # Actors wait for these passes, so they go ahead of an update's kernels.
            stream = torch.cuda.Stream(device, priority=-1)
            stream.wait_stream(torch.cuda.current_stream(device))
            self._stream = torch.cuda.stream(stream)

    def capture(self, envs: int, actors: int) -> None:
        """Makes CUDA graphs for batches that double, from half an actor's lanes to all actors'."""
        for policy in self._policies.values():
            lanes = envs * len(policy.group.agents)
            sizes = [-(-lanes // 2)]
            while sizes[-1] < lanes * actors and 2 * sizes[-1] <= _MOST_CAPTURED_LANES:
                sizes.append(2 * sizes[-1])
            policy.capture(sizes)

    def follow(self, settings: Mapping[str, float]) -> None:
        for policy in self._policies.values():
            policy.act_with(settings)

    def respond(self, requests: Sequence[Request], training: bool) -> None:
        with cuda_graphs.no_capture, self._stream:
            version, outputs = self._load(wait=not training), {}
            for name, policy in self._policies.items():
                each = [request.inputs[name] for request in requests]
                positions = [request.positions[name] for request in requests if request.positions]
                policy.acting.positions = torch.cat(positions) if training else None
                outputs[name] = split_outputs(policy.act(join_inputs(each), explore=training), each)
        for index, request in enumerate(requests):
            request.respond({name: each[index] for name, each in outputs.items()}, version)

    def _load(self, wait: bool) -> int:
        """Without `wait`, it acts with the old weights while the new ones leave their device."""
        wanted = self.wanted
        assert wanted is not None
        if self._version is None or (
            self._version != wanted.version and (wait or wanted.weights.done())
        ):
            for name, policy in self._policies.items():
                if own := below(wanted.weights.result(), name):
                    policy.load_weights(own)
            self._version = wanted.version
        return self._version


class InferenceServer:
    """`run_batch` has a thread of its own, `submit` the transport's, and all else the learner's."""

    def __init__(
        self,
        policies: Mapping[str, TorchPolicy],
        device: torch.device,
        precision: Precision,
        evaluates: bool,
    ) -> None:
        self._training = _Replica(policies, device, precision)
        self._evaluation = _Replica(policies, device, "float32") if evaluates else None
        self._requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._pass_seconds, self._clients = 0.0, 0
        self.submit, self.capture = self._requests.put, self._training.capture
        self.totals = Totals()
        self.error: Exception | None = None
        """For the learner's thread to raise."""

    def serve(self, snapshot: Snapshot, clients: int, scheduled: Mapping[str, float]) -> None:
        """`clients` is how many actors can be asking at once."""
        self._training.wanted, self._clients = snapshot, clients
        self._training.follow(split_targets(scheduled)[0])

    def serve_evaluation(self, snapshot: Snapshot) -> None:
        assert self._evaluation is not None
        self._evaluation.wanted = snapshot

    def run_batch(self, timeout: float) -> bool:
        """Answers one batch, if a request comes within `timeout`."""
        if not (batch := self._gather(timeout)):
            return False
        started = time.monotonic()
        self.totals.batches += 1
        self.totals.requests += len(batch)
        self.totals.waited_seconds += sum(started - request.made_at for request in batch)
        try:
            for replica, training in ((self._training, True), (self._evaluation, False)):
                if replica and (own := [r for r in batch if bool(r.positions) == training]):
                    replica.respond(own, training)
        except NotFinite:
            pass  # The publisher ends the run, and says why.
        except Exception as error:
            self.error = error
        self._pass_seconds = time.monotonic() - started
        return True

    def _gather(self, timeout: float) -> list[Request]:
        batch = []
        with contextlib.suppress(queue.Empty):
            batch.append(self._requests.get(timeout=timeout))
            # To wait longer than a pass takes would cost more than a second pass.
            deadline = batch[0].made_at + min(self._pass_seconds, LONGEST_WAIT_SECONDS)
            while len(batch) < MOST_REQUESTS:
                wait = deadline - time.monotonic() if timeout and len(batch) < self._clients else 0
                batch.append(self._requests.get(timeout=max(0, wait)))
        return batch


@contextlib.contextmanager
def serving(current: Callable[[], InferenceServer | None]) -> Iterator[None]:
    """Serves whichever run is going, on a thread."""
    over = threading.Event()

    def serve() -> None:
        while not over.is_set():
            if inference := current():
                inference.run_batch(_POLL_SECONDS)
            else:
                over.wait(_POLL_SECONDS)

    thread = threading.Thread(target=serve, name="inference")
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
