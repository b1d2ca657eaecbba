"""The protocol over gRPC."""

import time
from http import HTTPStatus
from typing import Any, NoReturn

import grpc

from rljob_cli.serve import protocol
from rljob_cli.serve.batcher import Batcher
from rljob_cli.serve.metrics import Metrics
from rljob_cli.serve.model import Tensors
from rljob_cli.serve.protocol import Refusal, Request
from rljob_proto.v1 import inference_pb2 as pb, inference_pb2_grpc

_CODES = {
    HTTPStatus.BAD_REQUEST: grpc.StatusCode.INVALID_ARGUMENT,
    HTTPStatus.NOT_FOUND: grpc.StatusCode.NOT_FOUND,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: grpc.StatusCode.RESOURCE_EXHAUSTED,
    HTTPStatus.TOO_MANY_REQUESTS: grpc.StatusCode.RESOURCE_EXHAUSTED,
    HTTPStatus.INTERNAL_SERVER_ERROR: grpc.StatusCode.INTERNAL,
}


def server(batcher: Batcher, metrics: Metrics, most_bytes: int) -> grpc.aio.Server:
    # Otherwise a second server on the same port would quietly get half of the requests.
    options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", most_bytes)]
    made = grpc.aio.server(options=options)
    inference_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(_Service(batcher, metrics), made)
    return made


class _Service(inference_pb2_grpc.GRPCInferenceServiceServicer):
    def __init__(self, batcher: Batcher, metrics: Metrics) -> None:
        self._batcher, self._metrics = batcher, metrics

    async def ServerLive(self, request: pb.Nothing, context: Any) -> pb.Verdict:
        return pb.Verdict(holds=True)

    ServerReady = ServerLive

    async def ServerMetadata(self, request: pb.Nothing, context: Any) -> pb.ServerDescription:
        return pb.ServerDescription(**protocol.SERVER)  # type: ignore[arg-type]

    async def ModelReady(self, request: pb.ModelName, context: Any) -> pb.Verdict:
        try:
            protocol.check_model(request.name, request.version)
        except Refusal:
            return pb.Verdict(holds=False)
        return pb.Verdict(holds=True)

    async def ModelMetadata(self, request: pb.ModelName, context: Any) -> pb.ModelDescription:
        try:
            protocol.check_model(request.name, request.version)
        except Refusal as refusal:
            await _abort(context, refusal)
        return pb.ModelDescription(**self._batcher.model.description)

    async def ModelInfer(self, request: pb.Inference, context: Any) -> pb.InferenceResult:
        since = time.perf_counter()
        try:
            protocol.check_model(request.model_name, request.model_version)
            outputs = await self._batcher.infer(_parse(request))
        except Refusal as refusal:
            self._metrics.count("grpc", refusal.status, since)
            await _abort(context, refusal)
        result = pb.InferenceResult(
            model_name=protocol.MODEL, model_version=protocol.VERSION, id=request.id
        )
        for name, array in outputs.items():
            result.outputs.add(
                name=name, datatype=protocol.datatype(array.dtype), shape=array.shape
            )
            result.raw_output_contents.append(array.tobytes())
        self._metrics.count("grpc", HTTPStatus.OK, since)
        return result


async def _abort(context: Any, refusal: Refusal) -> NoReturn:  # type: ignore[misc]
    await context.abort(_CODES[refusal.status], str(refusal))


def _parse(request: pb.Inference) -> Request:
    raw, inputs = request.raw_input_contents, Tensors()
    if raw and len(raw) != len(request.inputs):
        raise Refusal(f"there are {len(request.inputs)} inputs, and {len(raw)} raw_input_contents")
    for index, each in enumerate(request.inputs):
        data = (
            raw[index] if raw else [v for _, values in each.contents.ListFields() for v in values]
        )
        protocol.add_input(inputs, each.name, each.datatype, list(each.shape), data)
    parameters = {
        name: value for name, each in request.parameters.items() for _, value in each.ListFields()
    }
    return Request(inputs, [each.name for each in request.outputs], parameters)
