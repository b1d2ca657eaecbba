"""The protocol over HTTP, with tensors as JSON or in Triton's binary extension."""

import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

import orjson
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from rljob_cli.serve import protocol
from rljob_cli.serve.batcher import Batcher
from rljob_cli.serve.metrics import Metrics
from rljob_cli.serve.model import Tensors
from rljob_cli.serve.protocol import Refusal, Request

_JSON_LENGTH = "Inference-Header-Content-Length"
_KINDS = {dict: "an object", list: "a list", str: "a text", int: "a whole number"}


def application(batcher: Batcher, metrics: Metrics, most_bytes: int) -> web.Application:
    async def infer(request: web.Request) -> web.Response:
        since, status = time.perf_counter(), HTTPStatus.OK
        try:
            _check_model(request)
            document, parsed = _parse(
                await _body(request, most_bytes), request.headers.get(_JSON_LENGTH)
            )
            response = _answer(document, await batcher.infer(parsed))
        except Refusal as refusal:
            response, status = _refused(refusal), refusal.status
        metrics.count("http", status, since)
        return response

    def page(content: Callable[[], Any]) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            try:
                _check_model(request)
            except Refusal as refusal:
                return _refused(refusal)
            return _json(content())

        return handle

    async def exposition(request: web.Request) -> web.Response:
        body = generate_latest(metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application(client_max_size=most_bytes)
    for model in ("/v2/models/{model}", "/v2/models/{model}/versions/{version}"):
        app.router.add_post(f"{model}/infer", infer)
        app.router.add_get(f"{model}/ready", page(lambda: {"name": protocol.MODEL, "ready": True}))
        app.router.add_get(model, page(lambda: batcher.model.description))
    app.router.add_get("/v2", page(lambda: protocol.SERVER))
    app.router.add_get("/v2/health/live", page(lambda: {"live": True}))
    app.router.add_get("/v2/health/ready", page(lambda: {"ready": True}))
    app.router.add_get("/metrics", exposition)
    return app


def _check_model(request: web.Request) -> None:
    named = request.match_info
    protocol.check_model(named.get("model", protocol.MODEL), named.get("version", ""))


async def _body(request: web.Request, most_bytes: int) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        message = f"a request may have {most_bytes} bytes, unless --max-request-mib is raised"
        raise Refusal(message, HTTPStatus.REQUEST_ENTITY_TOO_LARGE) from None
    except web.RequestPayloadError as error:
        raise Refusal(f"the body cannot be read: {error!s:.200}") from None


def _parse(body: bytes, json_length: str | None) -> tuple[dict[str, Any], Request]:
    try:
        end = len(body) if json_length is None else int(json_length)
        document = orjson.loads(body[:end])
    except ValueError as error:
        raise Refusal(f"the body is not JSON: {error!s:.200}") from None
    inputs: Tensors = {}
    for each in _field(document, "inputs", list):
        parameters = _field(each, "parameters", dict, {})
        if "binary_data_size" in parameters:
            start, end = end, end + max(0, _field(parameters, "binary_data_size", int))
            data = body[start:end]
        else:
            data = _field(each, "data", list)
        described = (_field(each, "name", str), _field(each, "datatype", str))
        protocol.add_input(inputs, *described, _field(each, "shape", list), data)
    if end != len(body):
        raise Refusal(f"the JSON and the binary data have {end} bytes, and the body {len(body)}")
    outputs = [_field(each, "name", str) for each in _field(document, "outputs", list, [])]
    for each in document.get("outputs") or ():
        _field(each, "parameters", dict, {})
    _field(document, "id", str, "")
    return document, Request(inputs, outputs, _field(document, "parameters", dict, {}))


def _field(owner: Any, name: str, kind: type, default: Any = None) -> Any:
    if type(owner) is not dict:
        raise Refusal(f"there must be an object with {name}, not {owner!r:.60}")
    value = default if owner.get(name) is None else owner[name]
    if type(value) is not kind:
        raise Refusal(f"{name} is missing" if value is None else f"{name} must be {_KINDS[kind]}")
    return value


def _answer(asked: dict[str, Any], outputs: Tensors) -> web.Response:
    by_default = (asked.get("parameters") or {}).get("binary_data_output")
    binary = {
        each["name"]: (each.get("parameters") or {}).get("binary_data", by_default)
        for each in asked.get("outputs") or ()
    }
    described, raw = [], []
    for name, array in outputs.items():
        each: dict[str, Any] = {
            "name": name,
            "datatype": protocol.datatype(array.dtype),
            "shape": array.shape,
        }
        if binary.get(name, by_default):
            raw.append(array.tobytes())
            described.append(each | {"parameters": {"binary_data_size": array.nbytes}})
        else:
            described.append(each | {"data": array.ravel().tolist()})
    document = {"model_name": protocol.MODEL, "model_version": protocol.VERSION}
    document |= {"id": asked.get("id") or "", "outputs": described}  # type: ignore[dict-item]
    if not raw:
        return _json(document)
    head = orjson.dumps(document)
    return web.Response(body=b"".join([head, *raw]), headers={_JSON_LENGTH: str(len(head))})


def _refused(refusal: Refusal) -> web.Response:
    return _json({"error": str(refusal)}, refusal.status)


def _json(document: Any, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(document), status=status, content_type="application/json")
