"""The protocol over gRPC."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError, Message

from rljob_cli.serve import protocol
from rljob_cli.serve.batcher import Batcher
from rljob_cli.serve.grpc_server import Method
from rljob_cli.serve.metrics import Metrics
from rljob_cli.serve.model import Tensors
from rljob_cli.serve.protocol import OK, Refusal, Request
from rljob_proto.v1 import inference_pb2 as pb

_SERVICE = pb.DESCRIPTOR.services_by_name["GRPCInferenceService"].full_name


def methods(batcher: Batcher, metrics: Metrics) -> dict[str, Method]:
    def describe(name: pb.ModelName) -> pb.ModelDescription:
        protocol.check_model(name.name, name.version)
        return pb.ModelDescription(**batcher.model.description)

    async def infer(message: bytes | Refusal, since: float) -> bytes:
        try:
            request = _read(pb.Inference, message)
            protocol.check_model(request.model_name, request.model_version)
            result = _result(request.id, await batcher.infer(_parse(request)))
        except Refusal as refusal:
            metrics.count("grpc", refusal.status, since)
            raise
        metrics.count("grpc", OK, since)
        return result

    server: dict[str, Any] = protocol.SERVER
    named = {
        "ServerLive": _question(pb.Nothing, lambda _: pb.Verdict(holds=True)),
        "ServerReady": _question(pb.Nothing, lambda _: pb.Verdict(holds=True)),
        "ServerMetadata": _question(pb.Nothing, lambda _: pb.ServerDescription(**server)),
        "ModelReady": _question(pb.ModelName, _is_ready),
        "ModelMetadata": _question(pb.ModelName, describe),
        "ModelInfer": infer,
    }
    return {f"/{_SERVICE}/{name}": method for name, method in named.items()}


def _question(kind: type[Message], answer: Callable[[Any], Message]) -> Method:
    async def method(message: bytes | Refusal, since: float) -> bytes:
        return answer(_read(kind, message)).SerializeToString()

    return method


def _is_ready(name: pb.ModelName) -> pb.Verdict:
    try:
        protocol.check_model(name.name, name.version)
    except Refusal:
        return pb.Verdict(holds=False)
    return pb.Verdict(holds=True)


def _read(kind: type[Message], message: bytes | Refusal) -> Any:
    if isinstance(message, Refusal):
        raise message
    try:
        return kind.FromString(message)
    except DecodeError as error:
        raise Refusal(f"the message cannot be read: {error!s:.200}") from None


def _parse(request: pb.Inference) -> Request:
    # A slice of a repeated field is much quicker than an iterator, which ends with an exception.
    raw, described, inputs = request.raw_input_contents[:], request.inputs[:], Tensors()
    if raw and len(raw) != len(described):
        raise Refusal(f"there are {len(described)} inputs, and {len(raw)} raw_input_contents")
    for index, each in enumerate(described):
        data = (
            raw[index] if raw else [v for _, values in each.contents.ListFields() for v in values]
        )
        protocol.add_input(inputs, each.name, each.datatype, each.shape[:], data)
    parameters = {}
    if given := request.parameters:
        parameters = {name: value for name in given for _, value in given[name].ListFields()}
    return Request(inputs, [each.name for each in request.outputs[:]], parameters)


def _result(request_id: str, outputs: Tensors) -> bytes:
    """Serialised messages that are joined read as one, so what seldom changes is kept."""
    forms, raw = [], []
    for name, array in outputs.items():
        forms.append((name, array.dtype, array.shape))
        raw.append(array.tobytes())
    own = pb.InferenceResult(id=request_id, raw_output_contents=raw)
    return _description(*forms) + own.SerializeToString()


@functools.lru_cache(maxsize=256)
def _description(*forms: tuple[str, np.dtype, tuple[int, ...]]) -> bytes:
    result = pb.InferenceResult(model_name=protocol.MODEL, model_version=protocol.VERSION)
    for name, dtype, shape in forms:
        result.outputs.add(name=name, datatype=protocol.datatype(dtype), shape=shape)
    return result.SerializeToString()
