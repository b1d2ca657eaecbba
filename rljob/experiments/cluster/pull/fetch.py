"""Finding a run's folder, and copying what `rljob eval` and `rljob plot` need."""

import contextlib
import logging
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from rljob._kube import names
from rljob._kube.namespace import ClusterNamespace
from rljob.errors import InputError, StorageError
from rljob.experiments.cluster import jobs, searches
from rljob.experiments.cluster.pull import reader, target
from rljob.experiments.cluster.pull.reader import ClaimFolder
from rljob.spec.status import RunFolder
from rljob.storage import kept_code, runs
from rljob.storage.folders import Folder

log = logging.getLogger(__name__)

Source = Folder | ClaimFolder

# A folder's listing is the word of whoever can write to it. A leading dot marks a partial file.
_PLAIN_NAME = re.compile(r"\w[-.\w]*", re.ASCII)


def fetch(
    connect: Callable[[], ClusterNamespace],
    name: str,
    folder: Path,
    force: bool,
    storage: str | None = None,
    image: str | None = None,
) -> tuple[Source, list[str]]:
    """Returns where the run was, and the files that were written."""
    check_name(name)
    target.check(folder, force)
    with explained(), run_folder(connect, name, storage, image) as source:
        files = _read(source)
    target.write(folder, files, force)
    return source, list(files)


def is_plain(name: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(name))


def check_name(name: str) -> None:
    if not is_plain(name):
        raise InputError(f"{name!r} is not the name of a job or of its run folder")


@contextlib.contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise InputError(
            f"{' '.join(str(error).split())}; a bucket is read from this machine, "
            "so check its credentials and endpoint here"
        ) from None


@contextlib.contextmanager
def run_folder(
    connect: Callable[[], ClusterNamespace], name: str, storage: str | None, image: str | None
) -> Iterator[Source]:
    if storage and "://" in storage:
        yield _latest(Folder(storage), name)
        return
    api, owner = connect(), names.job_of_run_folder(name) or name
    job = jobs.find(api, name)
    if job and not storage and job.status.run_folder is None:
        raise InputError(f"{name} has not started: see why with rljob watch {name}")
    if not storage and (place := job.status.run_folder if job else searches.best_run(api, name)):
        job = job or jobs.find(api, names.job_of_run_folder(str(place.path)) or "")
        with opened(api, place, job, image) as source:
            yield source
        return
    if not storage and not api.get("PersistentVolumeClaim", names.claim(owner)):
        raise InputError(
            f"{jobs.unknown(api, name)} (if it was deleted, name its claim or bucket with --from)"
        )
    with reader.mounted(api, storage or names.claim(owner), jobs.find(api, owner), image) as volume:
        yield _latest(volume, name)


@contextlib.contextmanager
def opened(
    api: ClusterNamespace, place: RunFolder, job: jobs.Job | None, image: str | None
) -> Iterator[Source]:
    if place.uri:
        yield Folder(place.uri)
    else:
        with reader.mounted(api, str(place.claim_name), job, image) as volume:
            yield volume / str(place.path)


def _latest(root: Source, name: str) -> Source:
    entries = root.names()
    found = [entry for entry in entries if name in (entry, names.job_of_run_folder(entry))]
    if not found and runs.JOB in entries:
        return root
    if not found:
        raise InputError(f"{root} holds no run of {name}: check the name, and --from")
    *earlier, latest = sorted(found)
    if earlier:
        log.warning("Earlier runs can be pulled by name: %s", ", ".join(earlier[-5:]))
    return root / latest


def _read(source: Source) -> dict[str, bytes]:
    # The result is written last, so if it is there at first then all that follows is final.
    files = contents(source, (runs.RESULT, runs.JOB, runs.PROGRESS))
    if runs.JOB not in files:
        raise InputError(f"{source} holds no run so far: see why with rljob watch")
    if rows := files.get(runs.PROGRESS):
        files[runs.PROGRESS] = whole_rows(rows)
    rest = (*kept_code.FILES, *_files_in(source, runs.POLICY), *offline_wandb(source))
    return files | contents(source, (*rest, *records(source)))


def records(source: Source) -> Iterator[str]:
    """The log, the provenance, the recordings and the snapshots."""
    yield from {runs.LOG, runs.PROVENANCE}.intersection(source.names())
    yield from _files_in(source, runs.RECORDINGS)
    for snapshot in _files_in(source, runs.SNAPSHOTS):
        yield from _files_in(source, snapshot)


def contents(source: Source, paths: Iterable[str]) -> dict[str, bytes]:
    """Of those that are there."""
    return {path: content for path in paths if (content := source.read(path)) is not None}


def whole_rows(table: bytes) -> bytes:
    return table[: table.rfind(b"\n") + 1]


def offline_wandb(source: Source) -> Iterator[str]:
    """What `wandb sync` needs of each learner that W&B has tracked offline."""
    for run in _files_in(source, target.WANDB):
        if posixpath.basename(run).startswith("offline-run-"):
            yield from (path for path in _files_in(source, run) if path.endswith(".wandb"))
            yield from (p for p in _files_in(source, f"{run}/files") if posixpath.splitext(p)[1])
            yield from _files_in(source, f"{run}/files/{runs.POLICY}")
            yield from _files_in(source, f"{run}/files/media/videos")


def _files_in(source: Source, folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in filter(is_plain, (source / folder).names())]
