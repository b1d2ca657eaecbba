"""A copy of one kind of object, kept current by a watch.

The official client's SharedInformer holds whole objects, lists them in one reply and has no index,
so a large fleet would not fit in the operator's memory, and each pass would search all its pods.
"""

import functools
import logging
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from rljob._kube import names
from rljob._kube.client import WATCH_SECONDS, Client
from rljob._kube.errors import Refused
from rljob._kube.objects import Object, label, name_of
from rljob.spec.references import references
from rljob_operator.kube.workqueue import Key

log = logging.getLogger(__name__)

SILENCE_SECONDS = 5 * WATCH_SECONDS
_LONGEST_RETRY_SECONDS = 10
_KEPT_METADATA = (
    *("name", "namespace", "uid", "labels", "ownerReferences"),
    *("generation", "creationTimestamp", "deletionTimestamp"),
)
_KEPT_ANNOTATIONS = (
    names.REVISION_ANNOTATION,
    names.SYNC_OPTIONS_ANNOTATION,
    names.INDICES_ANNOTATION,
)
_KEPT_SPEC = ("replicas", "completions", "suspend", "nodeName", "limits")
_KEPT_OF_EVENTS = ("type", "reason", "message", "lastTimestamp", "involvedObject")


class Informer:
    def __init__(
        self,
        client: Client,
        kind: str,
        on_change: Callable[[Key], None],
        owner: str | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """With an `owner`, it holds only the children of that kind."""
        self._client = client
        self._kind = kind
        self._query = _query(kind, owner)
        self._on_change = on_change
        self._clock = clock
        self._lock = threading.Lock()
        self._objects: dict[tuple[str, str], Object] = {}
        self._by_owner: dict[Key, dict[str, Object]] = {}
        self._version: str | None = None
        self._heard = clock()
        self.synced = threading.Event()

    def of(self, key: Key) -> list[Object]:
        with self._lock:
            return list(self._by_owner.get(key, {}).values())

    def all(self) -> list[Object]:
        with self._lock:
            return list(self._objects.values())

    def is_alive(self) -> bool:
        return self._clock() - self._heard < SILENCE_SECONDS

    def run(self) -> None:
        failures = 0
        while True:
            try:
                self.follow()
                failures = 0
            except Exception as error:
                # As Kueue's kinds are, on a cluster without it.
                absent = isinstance(error, Refused) and error.code == HTTPStatus.NOT_FOUND
                level = logging.DEBUG if absent and self._kind == "Workload" else logging.WARNING
                log.log(level, "watching %ss: %s", self._kind, error)
                failures += 1
            time.sleep(min(0.1 * 2 ** min(failures, 10), _LONGEST_RETRY_SECONDS))

    def follow(self) -> None:
        """One watch, from where the last one ended."""
        self._version = self._version or self._relist()
        try:
            for change, obj in self._client.watch(self._kind, self._version, **self._query):
                if change != "BOOKMARK":
                    self._store(_id(obj), None if change == "DELETED" else self._slim(obj))
                self._version = obj["metadata"]["resourceVersion"]
                self._heard = self._clock()
        except Refused as error:
            self._version = None
            if error.code != HTTPStatus.GONE:
                raise
        self._heard = self._clock()

    def _relist(self) -> str:
        listed: dict[tuple[str, str], Object | None] = {}
        for page in self._client.pages(self._kind, **self._query):
            listed |= {_id(obj): self._slim(obj) for obj in page["items"]}
        for identity in listed.keys() | self._objects.keys():
            self._store(identity, listed.get(identity))
        self.synced.set()
        return str(page["metadata"]["resourceVersion"])

    def _store(self, identity: tuple[str, str], new: Object | None) -> None:
        _, name = identity
        with self._lock:
            old = self._objects.pop(identity, None)
            before, after = (keys_of(obj) if obj else set() for obj in (old, new))
            for key in before:
                del self._by_owner[key][name]
                if not self._by_owner[key]:
                    del self._by_owner[key]
            if new:
                self._objects[identity] = new
                for key in after:
                    self._by_owner.setdefault(key, {})[name] = new
        if old != new:
            for key in before | after:
                self._on_change(key)

    def _slim(self, obj: Object) -> Object | None:
        """Pod templates and field ownership are most of an object, and decide nothing."""
        metadata = _only(_KEPT_METADATA, obj["metadata"])
        if self._kind == "Event":
            kept = _only(_KEPT_OF_EVENTS, obj)
        else:
            annotations = obj["metadata"].get("annotations", {})
            metadata["annotations"] = _only(_KEPT_ANNOTATIONS, annotations)
            kept = {"spec": _only(_KEPT_SPEC, obj.get("spec", {})), "status": obj.get("status", {})}
        if self._kind == "Pod" and names.INDICES_ANNOTATION not in metadata["annotations"]:
            metadata |= _only(("resourceVersion",), obj["metadata"])
        if self._kind in names.OWNER_LABELS:
            kept["refersTo"] = [each.name for each in references(obj | {"kind": self._kind})]
        slim = {"kind": self._kind, "metadata": metadata, **kept}
        return dict(_interned(slim)) if keys_of(slim) else None


def _query(kind: str, owner: str | None) -> dict[str, str]:
    if kind == "Event":
        # Events have no labels. A pod's own status already says why it is not scheduled.
        return {"fieldSelector": "type=Warning,reason!=FailedScheduling"}
    if owner is None:
        return {}
    # A trial's children inherit its search's label, and are not the search's own.
    others = "" if owner == "RLJob" else f",!{names.JOB_LABEL}"
    return {"labelSelector": names.OWNER_LABELS[owner] + others}


def keys_of(obj: Object) -> set[Key]:
    """Those whom a change to it concerns."""
    kind = obj["kind"]
    if kind == "LimitRange":
        owners = [(kind, "")]
    elif kind == "Event":
        owners = names.owners_of_child(obj["involvedObject"].get("name", ""))
    else:
        labelled = [(each, label(obj, key) or "") for each, key in names.OWNER_LABELS.items()]
        owners = [(each, name) for each, name in labelled if name and each != kind][:1]
        owners += [(kind, name_of(obj))] * (kind in names.OWNER_LABELS)
    return {Key(each, obj["metadata"]["namespace"], name) for each, name in owners}


def _only(keys: tuple[str, ...], part: Object) -> Object:
    return {key: part[key] for key in keys if key in part}


def _interned(value: Any) -> Any:
    """Each event of a watch comes with its own copy of every key, and of most values."""
    if isinstance(value, dict):
        return {_shared_text(key): _interned(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_interned, value))
    return _shared_text(value) if isinstance(value, str) else value


# `sys.intern` never frees a string in Python 3.12.
@functools.lru_cache(maxsize=4096)
def _shared_text(text: str) -> str:
    return text


def _id(obj: Object) -> tuple[str, str]:
    return obj["metadata"]["namespace"], name_of(obj)
