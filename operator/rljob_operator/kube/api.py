"""The few calls that the operator makes to the API server, each with a timeout."""

import json
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from kubernetes.client import ApiClient

from rljob_operator.kube.objects import Object

_RESOURCES = {
    "RLJob": ("/apis/rljob.dev/v1alpha1", "rljobs"),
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
}
MANAGER = "rljob-operator"
TIMEOUT_SECONDS = 20
WATCH_SECONDS = 60
_MANAGED = {"fieldManager": MANAGER}


class ApiError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Api:
    def __init__(self, client: ApiClient) -> None:
        self._client = client

    def get(
        self, kind: str, namespace: str, name: str, timeout: float = TIMEOUT_SECONDS
    ) -> Object | None:
        try:
            return self._call("GET", _path(kind, namespace, name), timeout=timeout)
        except ApiError as error:
            if error.code == HTTPStatus.NOT_FOUND:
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
        timeout = WATCH_SECONDS + TIMEOUT_SECONDS
        with self._request("GET", _path(kind, namespace), None, query, timeout) as lines:
            for line in lines:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event

    def create(self, obj: Object, timeout: float = TIMEOUT_SECONDS) -> None:
        self._call("POST", _path(obj["kind"], obj["metadata"]["namespace"]), obj, timeout=timeout)

    def apply(self, obj: Object, dry_run: bool = False) -> None:
        query = _MANAGED | {"force": "true"} | ({"dryRun": "All"} if dry_run else {})
        self._call("PATCH", _path_of(obj), obj, query)

    def scale(self, obj: Object, replicas: int) -> None:
        self._call("PATCH", _path_of(obj), {"spec": {"replicas": replicas}}, _MANAGED)

    def replace(self, obj: Object, timeout: float = TIMEOUT_SECONDS) -> None:
        """Fails with a conflict if the object changed since it was read."""
        self._call("PUT", _path_of(obj), obj, _MANAGED, timeout)

    def replace_status(self, obj: Object) -> None:
        """Fails with a conflict if the object changed since it was read."""
        self._call("PUT", f"{_path_of(obj)}/status", obj, _MANAGED)

    def delete(self, obj: Object) -> None:
        options = {
            "propagationPolicy": "Background",
            "preconditions": {"uid": obj["metadata"]["uid"]},
        }
        try:
            self._call("DELETE", _path_of(obj), options)
        except ApiError as error:
            if error.code not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise

    def _call(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        query: dict[str, str] | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Object:
        reply: Object = json.loads(self._request(method, path, body, query or {}, timeout).data)
        return reply

    def _request(
        self, method: str, path: str, body: Object | None, query: dict[str, str], timeout: float
    ) -> Any:
        content = "application/json"
        if method == "PATCH":
            applying = "force" in query
            content = "application/apply-patch+yaml" if applying else "application/merge-patch+json"
        request = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content},
            body=body,
            auth_settings=["BearerToken"],
        )
        response = self._client.call_api(*request, _request_timeout=timeout).response
        if response.status >= HTTPStatus.BAD_REQUEST:
            is_status = response.headers.get("Content-Type") == "application/json"
            message = response.json()["message"] if is_status else response.data.decode()
            raise ApiError(response.status, message)
        return response


def _path(kind: str, namespace: str | None = None, name: str | None = None) -> str:
    group, plural = _RESOURCES[kind]
    return "/".join(filter(None, (group, namespace and f"namespaces/{namespace}", plural, name)))


def _path_of(obj: Object) -> str:
    return _path(obj["kind"], obj["metadata"]["namespace"], obj["metadata"]["name"])
