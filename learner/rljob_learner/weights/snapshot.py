"""One version of the weights, copied once and serialised once for all actors."""

from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import numpy as np

from rljob.data.transfers import Download
from rljob.networks.precision import image_weights
from rljob.policies.spec import Weights
from rljob.policies.torch_policy import TorchPolicy, weights_of
from rljob_learner.trainer import Trainer
from rljob_learner.weights.parcel import NotFinite, Parcel, Submit
from rljob_proto import messages

# Central inference loads weights without serialising them.
_LOADS_PER_SEND = 10


class Encoding(NamedTuple):
    """Which weights an actor is sent, and how."""

    network: bool
    """False with central inference, where an actor needs only its connectors' statistics."""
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
        self._images = frozenset(
            f"{name}/network/{weight}"
            for name, policy in policies.items()
            if not policy.spec.frozen
            for weight in image_weights(policy.network)
        )

    def message(
        self, weights: Future[Weights], version: int, encoding: Encoding
    ) -> messages.Weights:
        given = weights.result() | self.frozen if encoding.frozen else weights.result()
        arrays = {name: array for name, array in given.items() if not name.startswith(self._unused)}
        rounded = self._images if encoding.bfloat16 else frozenset()
        message = messages.Weights(version, arrays, rounded=rounded)
        return message if encoding.network else without_networks(message)


def without_networks(message: messages.Weights) -> messages.Weights:
    each = message.arrays.items()
    return message._replace(arrays={n: a for n, a in each if n.split("/")[1] == "connectors"})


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
        self._parcels: dict[Encoding, Parcel] = {}
        self.used_bytes = 0
        """What it has cost, as bytes sent to all its users."""
        self._nbytes = sum(tensor.nbytes for tensor in tensors.values())

    def parcel(self, encoding: Encoding) -> Parcel:
        """For one more actor."""
        if encoding not in self._parcels:
            message = partial(self._encoder.message, self.weights, self.version, encoding)
            self._parcels[encoding] = Parcel(message, self._submit)
        loaded = self._nbytes // _LOADS_PER_SEND
        self.used_bytes = self.used_bytes + self._nbytes if encoding.network else loaded
        return self._parcels[encoding]


def _finite(download: Download) -> Weights:
    weights: Weights = download.wait()
    for name, array in weights.items():
        if not np.isfinite(array).all():
            raise NotFinite(name)
    return weights
