"""The protocol over gRPC."""

import functools
import math
from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import DecodeError, Message

from rljob_cli.serve import protocol
from rljob_cli.serve.grpc.server import Method
from rljob_cli.serve.inference.batcher import Batcher
from rljob_cli.serve.inference.model import Tensors
from rljob_cli.serve.limits import bodies
from rljob_cli.serve.metrics import Metrics
from rljob_cli.serve.protocol import OK, Form, Refusal, Request
from rljob_proto.v1 import inference_pb2 as pb

T = TypeVar("T")

_SERVICE = pb.DESCRIPTOR.services_by_name["GRPCInferenceService"].full_name
OPEN_METHODS = {f"/{_SERVICE}/{name}" for name in ("ServerLive", "ServerReady", "ModelReady")}
"""Probes and load balancers send no token."""
_MOST_PARTS = 4096
# A client describes its tensors and parameters in the same few bytes at every step.
_SHORT_BYTES, _REMEMBERED = 300, 4096


def methods(own: str, batcher: Batcher, metrics: Metrics, most_bytes: int) -> dict[str, Method]:
    """`own` is the model's name."""
    model = pb.InferenceResult(model_name=own, model_version=protocol.VERSION).SerializeToString()

    def describe(name: pb.ModelName) -> pb.ModelDescription:
        protocol.check_model(own, name.name, name.version)
        return pb.ModelDescription(name=own, **batcher.model.description)

    def is_ready(name: pb.ModelName) -> pb.Verdict:
        return pb.Verdict(holds=protocol.is_served(own, name.name, name.version))

    async def infer(message: bytes | Refusal, since: float) -> bytes:
        try:
            request = _parse(own, message, most_bytes)
            outputs = await batcher.infer(request)
            result = _result(model, request.id, outputs)
        except Refusal as refusal:
            metrics.count("grpc", refusal.status, since)
            raise
        metrics.count("grpc", OK, since)
        return result

    named = {
        "ServerLive": _question(pb.Nothing, lambda _: pb.Verdict(holds=True)),
        "ServerReady": _question(pb.Nothing, lambda _: pb.Verdict(holds=True)),
        "ServerMetadata": _question(pb.Nothing, lambda _: pb.ServerDescription(**protocol.SERVER)),
        "ModelReady": _question(pb.ModelName, is_ready),
        "ModelMetadata": _question(pb.ModelName, describe),
        "ModelInfer": infer,
    }
    return {f"/{_SERVICE}/{name}": method for name, method in named.items()}


def _question(kind: type[Message], answer: Callable[[Any], Message]) -> Method:
    async def method(message: bytes | Refusal, since: float) -> bytes:
        return answer(_read(kind, message)).SerializeToString()

    return method


def _read(kind: type[Message], message: bytes | Refusal) -> Any:
    if isinstance(message, Refusal):
        raise message
    try:
        return kind.FromString(message)
    except DecodeError as error:
        raise Refusal(f"the message cannot be read: {error!s:.200}") from None


def _parse(own: str, message: bytes | Refusal, most_bytes: int) -> Request:
    given = _read(pb.Inference, message)
    assert isinstance(message, bytes)
    protocol.check_model(own, given.model_name, given.model_version)
    parts = given.raw_input_contents, given.inputs, given.outputs, given.parameters
    if len(message) > _MOST_PARTS and max(map(len, parts)) > _MOST_PARTS:
        raise Refusal(f"a request may have {_MOST_PARTS} inputs, outputs and parameters each")
    # A slice of a repeated field is much quicker than an iterator, which ends with an exception.
    raw, described = parts[0][:], parts[1][:]
    inputs: Tensors = {}
    if not raw:
        _add_listed(inputs, described, most_bytes)
    elif len(raw) != len(described):
        raise Refusal(f"there are {len(described)} inputs, and {len(raw)} raw_input_contents")
    for index, data in enumerate(raw):
        protocol.add_input(inputs, _form(described[index]), data)
    outputs = dict.fromkeys(map(_output, parts[2][:])) if parts[2] else ()
    parameters = dict(map(_parameter, parts[3][:])) if parts[3] else {}
    return Request(inputs, outputs, parameters, len(message), protocol.checked_id(given.id))


def _add_listed(inputs: Tensors, described: list[bytes], most_bytes: int) -> None:
    count = 0
    for each in described:
        tensor, data = _read(pb.NamedTensor, each), []
        for _, values in tensor.contents.ListFields():
            bodies.check_values(count := count + len(values), most_bytes)
            data += values[:]
        protocol.add_input(inputs, _form_of(tensor), data)


def _form_of(tensor: pb.NamedTensor) -> Form:
    return protocol.form(tensor.name, tensor.datatype, tensor.shape[: protocol.MOST_AXES + 1])


def _reader(kind: type[Message], meaning: Callable[[Any], T]) -> Callable[[bytes], T]:
    def read(message: bytes) -> T:
        return meaning(_read(kind, message))

    remembered = functools.lru_cache(_REMEMBERED)(read)
    return lambda message: remembered(message) if len(message) <= _SHORT_BYTES else read(message)


def _pair(parameter: pb.NamedParameter) -> tuple[str, Any]:
    field = parameter.value.WhichOneof("value")
    return parameter.name, getattr(parameter.value, field) if field else False


_form = _reader(pb.NamedTensor, _form_of)
_output = _reader(pb.WantedOutput, attrgetter("name"))
_parameter = _reader(pb.NamedParameter, _pair)


def _result(model: bytes, request_id: str, outputs: Tensors) -> bytes:
    """Serialised messages that are joined read as one, so what seldom changes is kept."""
    parts = [model]
    if request_id:
        parts.append(pb.InferenceResult(id=request_id).SerializeToString())
    for name, array in outputs.items():
        parts += _before_contents(name, array.dtype, array.shape), array.tobytes()
    return b"".join(parts)


@functools.lru_cache(maxsize=256)
def _before_contents(name: str, dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    described, size = pb.InferenceResult(), dtype.itemsize * math.prod(shape)
    described.outputs.add(name=name, datatype=protocol.datatype(dtype), shape=shape)
    contents = pb.InferenceResult(raw_output_contents=[bytes(size)]).SerializeToString()
    return described.SerializeToString() + contents[: len(contents) - size]
