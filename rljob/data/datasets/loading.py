"""From `spec.dataset` to a `StepFile`."""

import contextlib
import logging
import posixpath
import re
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any

import fsspec

from rljob._runtime.imports import import_module
from rljob.data.datasets import minari_folders
from rljob.data.datasets.step_file import StepFile, Steps
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError, StorageError
from rljob.spec.dataset import Dataset

log = logging.getLogger(__name__)

_TABLE = re.compile(r".*\.(parquet|pq|(csv|tsv)(\.(gz|bz2|xz))?)", re.IGNORECASE)


def load(
    settings: Dataset,
    agent: AgentSpaces | None,
    rewarded: bool = True,
    heartbeat: Callable[[], None] = lambda: None,
) -> StepFile:
    """`agent` has the environment's spaces, if there is one. `heartbeat` may raise, to stop it."""
    with contextlib.ExitStack() as stack, _explained(settings.uri):
        files, root = fsspec.url_to_fs(settings.uri)
        folders = (each for each in (root, f"{root}/data") if _is_minari(files, each))
        if folder := next(folders, None):
            agent, chunks = stack.enter_context(minari_folders.read(files, folder, agent))
        else:
            import_module("pyarrow", minari_folders.EXTRA)
            from rljob.data.datasets.tables import Tables

            tables = stack.enter_context(contextlib.closing(Tables(settings, agent, rewarded)))
            for path in _tables(files, root, settings.uri):
                tables.add(files, path, heartbeat)
            agent, chunks = tables.spaces(), tables.steps()
        file = _written(StepFile(agent, settings.held_out), chunks, heartbeat)
    if not file.steps:
        raise InputError(f"{settings.uri} has no steps")
    if rewarded:
        file.check_rewards()
    log.info("read %d steps in %d episodes, with %s and %s", file.steps, file.episodes, *agent)
    return file


def _written(file: StepFile, chunks: Iterator[Steps], heartbeat: Callable[[], None]) -> StepFile:
    for steps in chunks:
        file.append(steps)
        heartbeat()
    return file


def _is_minari(files: Any, folder: str) -> bool:
    """A folder of tables may have a file of that name too."""
    path = f"{folder}/{minari_folders.METADATA}"
    return bool(files.isfile(path) and b'"data_format"' in files.cat_file(path))


def _tables(files: Any, root: str, uri: str) -> list[str]:
    if files.isfile(root):
        return [root]
    found = files.find(root) if files.isdir(root) else files.glob(root)
    # Spark, editors and macOS leave files of their own beside the data.
    hidden = re.compile(r"(^|/)[._~]")
    below = [p for p in found if not hidden.search(p.removeprefix(posixpath.commonpath([root, p])))]
    if tables := sorted(filter(_TABLE.fullmatch, below), key=_in_counting_order):
        return tables
    lack = "holds no Minari dataset and no CSV or Parquet file" if found else "does not exist"
    raise InputError(f"dataset.uri: {uri} {lack}")


def _in_counting_order(path: str) -> str:
    """So that an episode goes on from part 9 to part 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)


@contextlib.contextmanager
def _explained(uri: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ImportError, ValueError, PermissionError) as error:
        raise InputError(f"dataset.uri: cannot read {uri}: {error}") from None
    except (OSError, sqlite3.OperationalError) as error:
        # A store that does not answer, or a full disk, may be well at the next try.
        raise StorageError(f"cannot read {uri} into the temporary folder: {error}") from error
