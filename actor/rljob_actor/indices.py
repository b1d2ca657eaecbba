"""The values of `index` that this actor's environments may have."""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path

from rljob._kube import names

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


def given(first: int, count: int, heartbeat: Callable[[], None]) -> range:
    """In a pod, the operator writes them into a file, soon after it has seen the pod."""
    if not (path := os.environ.get(names.INDICES_VARIABLE)):
        return range(first, first + count)
    if len(_read(path)) < count:
        log.info("waiting for the operator to say which values of index are this pod's")
    while len(indices := _read(path)) < count:
        heartbeat()
        time.sleep(_POLL_SECONDS)
    return indices


def _read(path: str) -> range:
    return names.indices_in(Path(path).read_text(encoding="ascii"))
