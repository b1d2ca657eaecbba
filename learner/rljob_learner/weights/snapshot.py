"""One version of the weights, copied once and serialised once for all actors."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from rljob.data.transfers import Download
from rljob.networks.precision import image_weights
from rljob.policies.spec import Weights
from rljob.policies.torch_policy import TorchPolicy, weights_of
from rljob_learner.trainer import Trainer
from rljob_proto.weights import to_chunks

Submit = Callable[..., Future[Any]]

# Central inference loads weights without serialising them.
_LOADS_PER_SEND = 10


class NotFinite(Exception):
    """Holds the name of a weight."""


class Encoding(NamedTuple):
    """Which weights an actor is sent, and how."""

    network: bool
    """False with central inference, where an actor needs only its connectors' statistics."""
    unused: bool = False
    """With those that never act. An actor of the first release refuses weights without them."""
    bfloat16: bool = False
    frozen: bool = False
    """With the frozen policies', which an actor gets once."""


class Encoder:
    def __init__(self, policies: Mapping[str, TorchPolicy]) -> None:
        self.frozen = weights_of({n: p for n, p in policies.items() if p.spec.frozen})
        self._unused = tuple(
            f"{name}/network/{module}."
            for name, policy in policies.items()
            for module in policy.acting.unused
        )
        self._images = {
            f"{name}/network/{weight}"
            for name, policy in policies.items()
            if not policy.spec.frozen
            for weight in image_weights(policy.network)
        }

    def select(self, weights: Weights, encoding: Encoding) -> Weights:
        return {
            name: array
            for name, array in (weights | self.frozen if encoding.frozen else weights).items()
            if (encoding.network or name.split("/")[1] == "connectors")
            and (encoding.unused or not name.startswith(self._unused))
        }

    def encode(self, weights: Weights, version: int, encoding: Encoding) -> list[bytes]:
        rounded = self._images if encoding.bfloat16 else ()
        return to_chunks(self.select(weights, encoding), version, rounded)


class Snapshot:
    """The update thread only starts the copy. `submit` runs the rest, in order."""

    def __init__(self, trainer: Trainer, encoder: Encoder, submit: Submit) -> None:
        self.version, self._encoder, self._submit = trainer.updates, encoder, submit
        self.notes, policies = trainer.notes(), trainer.policies
        tensors = {
            f"{p}/{k}": v for p, policy in policies.items() for k, v in policy.tensors().items()
        }
        self.weights: Future[Weights] = submit(_finite, Download(tensors))
        """The trained policies'. Its result raises NotFinite rather than give such weights."""
        self._chunks: dict[Encoding, Future[list[bytes]]] = {}
        self.used_bytes = 0
        """What it has cost, as bytes sent to all its users."""
        self._nbytes = sum(tensor.nbytes for tensor in tensors.values())

    def chunks(self, encoding: Encoding) -> Future[list[bytes]]:
        """The messages for one more actor."""
        if encoding not in self._chunks:
            self._chunks[encoding] = self._submit(self._encode, encoding)
        loaded = self._nbytes // _LOADS_PER_SEND
        self.used_bytes = self.used_bytes + self._nbytes if encoding.network else loaded
        return self._chunks[encoding]

    def _encode(self, encoding: Encoding) -> list[bytes]:
        return self._encoder.encode(self.weights.result(), self.version, encoding)


def _finite(download: Download) -> Weights:
    weights: Weights = download.wait()
    for name, array in weights.items():
        if not np.isfinite(array).all():
            raise NotFinite(name)
    return weights
