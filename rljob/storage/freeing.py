"""Giving back the room that a search's trial takes, once nothing will start from it."""

import contextlib
import logging
import os
import posixpath

from rljob._kube import names
from rljob.errors import StorageError
from rljob.spec.job import Stop
from rljob.spec.parsing.documents import read_documents
from rljob.storage import runs
from rljob.storage.folders import Folder

log = logging.getLogger(__name__)

# In this order, since the manifest tells the next try what to remove.
_OF_A_STAGE = (runs.POLICY, runs.PROGRESS, runs.RESULT, runs.JOB)


def free_checkpoints(run: Folder) -> None:
    """With the replay and the snapshots. A stage also loses what later ones supersede."""
    for name in (runs.CHECKPOINTS, runs.SNAPSHOTS, *(_OF_A_STAGE if _is_stage(run) else ())):
        run.remove_all(name)


def free_those_told(own: Folder) -> None:
    """The runs beside a trial's own that its search has named. It is the one with the storage."""
    for name in os.environ.get(names.FREES_VARIABLE, "").split(","):
        if names.job_of_run_folder(name) and "/" not in name:
            try:
                free_checkpoints(Folder(posixpath.join(posixpath.dirname(str(own)), name)))
            except StorageError as error:
                log.warning("an earlier trial keeps its checkpoints: %s", error)


def _is_stage(run: Folder) -> bool:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        [job] = read_documents(run.read(runs.JOB) or b"")
        return Stop.model_validate(job["spec"]["stop"]).is_stage
    return False
