"""The protocol over HTTP, with tensors as JSON or in Triton's binary extension."""

import functools
import re
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from rljob_cli.serve import protocol
from rljob_cli.serve.http.reader import HttpRequest
from rljob_cli.serve.http.server import JSON, Handler, Response, refused
from rljob_cli.serve.inference.batcher import Batcher
from rljob_cli.serve.inference.model import Tensors
from rljob_cli.serve.inference.sequences import Step
from rljob_cli.serve.limits import bodies
from rljob_cli.serve.metrics import Metrics
from rljob_cli.serve.protocol import OK, Refusal, Request
from rljob_cli.serve.tokens import Tokens

_JSON_LENGTH = b"inference-header-content-length"
_BINARY = b"Content-Type: application/octet-stream\r\nInference-Header-Content-Length: %d\r\n"
_METRICS = f"Content-Type: {CONTENT_TYPE_LATEST}\r\n".encode()
_KINDS = {dict: "an object", list: "a list", str: "a text", int: "a whole number"}
_NONE: dict[str, Any] = {}
_MODEL_PATH = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?(/infer|/ready|)")
_INFER = "/v2/models/*/infer"
# Probes and load balancers send no token.
_OPEN_PAGES = ("/v2/health/live", "/v2/health/ready", "/v2/models/*/ready")

_Asked = tuple[dict[str, bool], bool]
"""Which outputs a request wants as binary data, and whether it wants the others so.

All of its JSON could be too large to keep while it waits.
"""


def handler(
    name: str, batcher: Batcher, tokens: Tokens, metrics: Metrics, most_bytes: int
) -> Handler:
    pages: dict[str, Callable[[], Response]] = {
        "/v2": lambda: _json(protocol.SERVER),
        "/v2/health/live": lambda: _json({"live": True}),
        "/v2/health/ready": lambda: _json({"ready": True}),
        "/v2/models/*": lambda: _json({"name": name} | batcher.model.description),
        "/v2/models/*/ready": lambda: _json({"name": name, "ready": True}),
        "/metrics": lambda: (OK, _METRICS, generate_latest(metrics)),
    }

    def show(request: HttpRequest, page: str, model: str, version: str) -> Response:
        if page != _INFER and page not in pages:
            return refused(Refusal(f"there is no page {page:.80}", HTTPStatus.NOT_FOUND))
        if request.method not in (allowed := [b"POST"] if page == _INFER else [b"GET", b"HEAD"]):
            refusal = Refusal(f"it takes {allowed[0].decode()}", HTTPStatus.METHOD_NOT_ALLOWED)
            return refused(refusal, b"Allow: %b\r\n" % b", ".join(allowed))
        try:
            if page not in _OPEN_PAGES:
                tokens.check(request.headers.get(b"authorization"))
            protocol.check_model(name, model or name, version)
        except Refusal as refusal:
            return refused(refusal)
        return pages[page]()

    async def handle(request: HttpRequest) -> Response:
        page, model, version = _route(request.target)
        if page != _INFER or request.method != b"POST":
            return show(request, page, model, version)
        try:
            tokens.check(request.headers.get(b"authorization"))
            protocol.check_model(name, model, version)
            asked, parsed = _parse(request, most_bytes)
            step = Step.of(parsed.parameters) if batcher.model.has_memory else None
            outputs = await batcher.infer(parsed)
            response = _answer(name, parsed.id, asked, outputs)
            if step:
                request.episode = hash(step.id), step.ends
        except Refusal as refusal:
            response = refused(refusal.settled())
        metrics.count("http", response[0], request.since)
        return response

    return handle


@functools.lru_cache(maxsize=16)
def _route(target: bytes) -> tuple[str, str, str]:
    """The page, and the model and the version that it is about."""
    try:
        path = unquote(urlsplit(target.decode("latin-1")).path)
    except ValueError:
        path = ""
    if found := _MODEL_PATH.fullmatch(path):
        return f"/v2/models/*{found[3]}", found[1], found[2] or ""
    return path, "", ""


def _parse(request: HttpRequest, most_bytes: int) -> tuple[_Asked, Request]:
    if isinstance(body := request.body, Refusal):
        raise body
    if encoding := request.headers.get(b"content-encoding"):
        body = bodies.decompress(body, encoding, most_bytes)
    try:
        end = int(request.headers.get(_JSON_LENGTH, len(body)))
        bodies.check_json(text := body[:end], most_bytes)
        document = orjson.loads(text)
    except ValueError as error:
        raise Refusal(f"the body is not JSON: {error!s:.200}") from None
    inputs: Tensors = {}
    for each in _field(document, "inputs", list):
        parameters = _field(each, "parameters", dict, _NONE)
        if "binary_data_size" in parameters:
            start, end = end, end + max(0, _field(parameters, "binary_data_size", int))
            data = body[start:end]
        else:
            data = _field(each, "data", list)
        name, datatype = _field(each, "name", str), _field(each, "datatype", str)
        protocol.add_input(inputs, protocol.form(name, datatype, _field(each, "shape", list)), data)
    if end != len(body):
        raise Refusal(f"the JSON and the binary data have {end} bytes, and the body {len(body)}")
    parameters, binary = _field(document, "parameters", dict, _NONE), {}
    by_default = bool(parameters.get("binary_data_output"))
    for each in _field(document, "outputs", list, ()):
        own = _field(each, "parameters", dict, _NONE)
        binary[_field(each, "name", str)] = bool(own.get("binary_data", by_default))
    request_id = protocol.checked_id(_field(document, "id", str, ""))
    size = request.size + len(body) * bool(encoding)
    return (binary, by_default), Request(inputs, binary, parameters, size, request_id)


def _field(owner: Any, name: str, kind: type, default: Any = None) -> Any:
    if type(owner) is not dict:
        raise Refusal(f"there must be an object with {name}, not {owner!r:.60}")
    if type(value := owner.get(name)) is kind:
        return value
    if value is None and default is not None:
        return default
    raise Refusal(f"{name} is missing" if value is None else f"{name} must be {_KINDS[kind]}")


def _answer(model: str, request_id: str, asked: _Asked, outputs: Tensors) -> Response:
    binary, by_default = asked
    described, raw = [], []
    for name, array in outputs.items():
        kind = protocol.datatype(array.dtype)
        each: dict[str, Any] = {"name": name, "datatype": kind, "shape": array.shape}
        if binary.get(name, by_default):
            raw.append(array.tobytes())
            each["parameters"] = {"binary_data_size": array.nbytes}
        else:
            each["data"] = array.ravel().tolist()
        described.append(each)
    head = orjson.dumps(
        {
            "model_name": model,
            "model_version": protocol.VERSION,
            "id": request_id,
            "outputs": described,
        }
    )
    return (OK, _BINARY % len(head), b"".join([head, *raw])) if raw else (OK, JSON, head)


def _json(document: Any) -> Response:
    return OK, JSON, orjson.dumps(document)
