"""Calls to the API server, each with a timeout.

The official client connects and authenticates. Objects stay plain dicts, since its models drop
the fields that they do not know.
"""

import contextlib
import json
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

from kubernetes.client import ApiClient
from urllib3 import HTTPHeaderDict
from websocket import WebSocketBadStatusException

from rljob._kube.connection import Connection
from rljob.spec.job import GROUP, KIND, VERSION

Object = dict[str, Any]

TIMEOUT_SECONDS = 20
WATCH_SECONDS = 60
_CONNECT_SECONDS = 10
_STATUS_CHANNEL = 3
_RESOURCES = {
    KIND: (f"/apis/{GROUP}/{VERSION}", "rljobs"),
    "Job": ("/apis/batch/v1", "jobs"),
    "Deployment": ("/apis/apps/v1", "deployments"),
    "Lease": ("/apis/coordination.k8s.io/v1", "leases"),
    "NetworkPolicy": ("/apis/networking.k8s.io/v1", "networkpolicies"),
    "ConfigMap": ("/api/v1", "configmaps"),
    "Event": ("/api/v1", "events"),
    "PersistentVolumeClaim": ("/api/v1", "persistentvolumeclaims"),
    "Pod": ("/api/v1", "pods"),
    "Secret": ("/api/v1", "secrets"),
    "Service": ("/api/v1", "services"),
    "PriorityClass": ("/apis/scheduling.k8s.io/v1", "priorityclasses"),
    "Workload": ("/apis/kueue.x-k8s.io/v1beta2", "workloads"),
    "ResourceFlavor": ("/apis/kueue.x-k8s.io/v1beta2", "resourceflavors"),
    "WorkloadPriorityClass": ("/apis/kueue.x-k8s.io/v1beta2", "workloadpriorityclasses"),
    "PodGroup.scheduling.volcano.sh": ("/apis/scheduling.volcano.sh/v1beta1", "podgroups"),
    "PodGroup.scheduling.x-k8s.io": ("/apis/scheduling.x-k8s.io/v1alpha1", "podgroups"),
}


class ApiError(Exception):
    """The server's refusal. `details` are those of its Status."""

    def __init__(self, code: int, message: str, details: Object | None = None) -> None:
        super().__init__(message)
        self.code, self.details = code, details or {}

    @classmethod
    def of_reply(cls, code: int, reply: bytes) -> "ApiError":
        try:
            status = _object(reply)
        except NotKubernetes:
            status = {}
        return cls(code, status.get("message") or f"HTTP status {code}", status.get("details"))

    @property
    def object_is_missing(self) -> bool:
        """As opposed to its kind, or its namespace."""
        named = "name" in self.details and self.details.get("kind") != "namespaces"
        return self.code == HTTPStatus.NOT_FOUND and named


class NotKubernetes(Exception):
    """The reply is no object, as when a proxy answers with a page for signing in."""


class Client:
    """`writing` are the query parameters of every write, such as `fieldManager`."""

    def __init__(self, connection: Connection, **writing: str) -> None:
        self._client, self._connection, self._writing = ApiClient(connection), connection, writing
        self.host = str(connection.host)

    def get(
        self, kind: str, namespace: str | None, name: str, timeout: float = TIMEOUT_SECONDS
    ) -> Object | None:
        try:
            return self._call("GET", _path(kind, namespace, name), timeout=timeout)
        except ApiError as error:
            if error.object_is_missing:
                return None
            raise

    def pages(self, kind: str, namespace: str | None = None, **query: str) -> Iterator[Object]:
        while True:
            page = self._call("GET", _path(kind, namespace), query=query | {"limit": "250"})
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def watch(
        self, kind: str, namespace: str | None, version: str, **query: str
    ) -> Iterator[Object]:
        """Ends after `WATCH_SECONDS`, and raises if the server is silent for longer."""
        query |= {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        for line in self._lines(_path(kind, namespace), query, WATCH_SECONDS + TIMEOUT_SECONDS):
            event = _object(line)
            if event["type"] == "ERROR":
                raise ApiError(event["object"]["code"], event["object"].get("message", ""))
            yield event

    def create(
        self, obj: Object, timeout: float = TIMEOUT_SECONDS, dry_run: bool = False
    ) -> Object:
        path = _path(obj["kind"], obj["metadata"]["namespace"])
        return self._call("POST", path, obj, self._write_query(dry_run), timeout)

    def apply(self, obj: Object, dry_run: bool = False) -> None:
        self._call("PATCH", _path_of(obj), obj, self._write_query(dry_run) | {"force": "true"})

    def patch(self, obj: Object, changes: Object) -> None:
        self._call("PATCH", _path_of(obj), changes, self._writing)

    def patch_status(self, obj: Object, status: Object) -> None:
        """Fails with a conflict if the object changed since it was read."""
        read = {"resourceVersion": obj["metadata"]["resourceVersion"]}
        changes = {"metadata": read, "status": status}
        self._call("PATCH", f"{_path_of(obj)}/status", changes, self._writing)

    def replace(self, obj: Object, timeout: float = TIMEOUT_SECONDS) -> None:
        """Fails with a conflict if the object changed since it was read."""
        self._call("PUT", _path_of(obj), obj, self._writing, timeout)

    def replace_status(self, obj: Object) -> None:
        """Fails with a conflict if the object changed since it was read."""
        self._call("PUT", f"{_path_of(obj)}/status", obj, self._writing)

    def delete(self, obj: Object) -> None:
        """It is no error if the object has gone, or another has taken its name."""
        uid = obj["metadata"]["uid"]
        options = {"propagationPolicy": "Background", "preconditions": {"uid": uid}}
        try:
            self._call("DELETE", _path_of(obj), options)
        except ApiError as error:
            if error.code not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise

    def log(self, namespace: str, pod: str, **query: str) -> Iterator[bytes]:
        silence = None if "follow" in query else TIMEOUT_SECONDS
        return self._lines(f"{_path('Pod', namespace, pod)}/log", query, silence)

    def run(
        self, namespace: str, pod: str, container: str, command: Sequence[str]
    ) -> tuple[int, bytes, bytes]:
        """The exit status, standard output and standard error of a command in a pod."""
        query = [("container", container), ("stdout", "true"), ("stderr", "true")]
        query += [("command", word) for word in command]
        _, url, headers, *_ = self._serialize("GET", f"{_path('Pod', namespace, pod)}/exec", query)
        try:
            socket = self._connection.open_websocket(url, headers.items(), TIMEOUT_SECONDS)
        except WebSocketBadStatusException as error:
            raise ApiError.of_reply(error.status_code, error.resp_body or b"") from None
        channels = [bytearray() for _ in range(_STATUS_CHANNEL + 1)]
        with contextlib.closing(socket):
            # The status comes last, so without it the output may be cut short.
            while not channels[_STATUS_CHANNEL]:
                if not isinstance(message := socket.recv(), bytes):
                    raise ConnectionError(f"the connection to the pod {pod} ended early")
                channels[message[0]] += message[1:]
        _, output, errors, status = map(bytes, channels)
        return _exit_status(json.loads(status)), output, errors

    def _write_query(self, dry_run: bool) -> dict[str, str]:
        return self._writing | ({"dryRun": "All"} if dry_run else {})

    def _call(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        query: dict[str, str] | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Object:
        return _object(self._request(method, path, body, query or {}, timeout).data)

    def _lines(self, path: str, query: dict[str, str], silence: float | None) -> Iterator[bytes]:
        with self._request("GET", path, None, query, silence) as response:
            yield from response

    def _request(
        self,
        method: str,
        path: str,
        body: Object | None,
        query: dict[str, str],
        silence: float | None,
    ) -> Any:
        request = self._serialize(method, path, list(query.items()), body)
        timeouts = (min(_CONNECT_SECONDS, silence or _CONNECT_SECONDS), silence)
        response = self._client.call_api(*request, _request_timeout=timeouts).response
        if response.status >= HTTPStatus.BAD_REQUEST:
            raise ApiError.of_reply(response.status, response.data)
        return response

    def _serialize(
        self, method: str, path: str, query: Sequence[tuple[str, str]], body: Object | None = None
    ) -> tuple[str, str, Any, Any, Any]:
        content = "application/json"
        if method == "PATCH":
            applying = "force" in dict(query)
            content = "application/apply-patch+yaml" if applying else "application/merge-patch+json"
        method, url, headers, payload, form = self._client.param_serialize(
            method,
            f"{path}?{urlencode(query)}",
            header_params={"Accept": "application/json, */*", "Content-Type": content},
            body=body,
            auth_settings=["BearerToken"],
        )
        # Unlike a dict, it can hold a header for each group.
        repeated = HTTPHeaderDict([*headers.items(), *self._connection.impersonation])
        return method, url, repeated, payload, form


def kind_of(obj: Object) -> str:
    """As `Client.get` takes it: with its group, if several have a kind of that name."""
    kind: str = obj["kind"]
    return kind if kind in _RESOURCES else f"{kind}.{obj['apiVersion'].partition('/')[0]}"


def _object(reply: bytes) -> Object:
    try:
        return dict(json.loads(reply))
    except (ValueError, TypeError):
        raise NotKubernetes("the server's reply is not a Kubernetes object") from None


def _path(kind: str, namespace: str | None = None, name: str | None = None) -> str:
    group, plural = _RESOURCES[kind]
    parts = (namespace and "namespaces", namespace, plural, name)
    return "/".join([group, *(quote(part, safe="") for part in parts if part)])


def _path_of(obj: Object) -> str:
    return _path(kind_of(obj), obj["metadata"]["namespace"], obj["metadata"]["name"])


def _exit_status(status: Object) -> int:
    if status["status"] == "Success":
        return 0
    if status.get("reason") != "NonZeroExitCode":
        raise ConnectionError(status["message"])
    return int(status["details"]["causes"][0]["message"])
