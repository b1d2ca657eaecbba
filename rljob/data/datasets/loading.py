"""From `spec.dataset` to a `StepFile`."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import fsspec

from rljob._credentials import revealed
from rljob._redaction.output import redact
from rljob._runtime.user_code.imports import import_module
from rljob.data.datasets import minari_folders, stores
from rljob.data.datasets.formats.listing import listing
from rljob.data.datasets.step_file import StepFile
from rljob.envs.agents import AgentSpaces
from rljob.errors import JOURNAL, InputError, StorageError
from rljob.spec.sections.dataset import Dataset


def load(
    settings: Dataset,
    agent: AgentSpaces | None,
    rewarded: bool = True,
    heartbeat: Callable[[], None] = lambda: None,
) -> StepFile:
    """`agent` has the environment's spaces, if there is one. `heartbeat` may raise, to stop it."""
    file, summary = _read(settings, agent, rewarded, heartbeat)
    _tell(summary)
    if rewarded:
        file.check_rewards()
    return file


def load_to_estimate(settings: Dataset, agent: AgentSpaces, quiet: bool) -> StepFile:
    """With its propensities, if it has any."""
    file, summary = _read(settings, agent, True, lambda: None, to_estimate=True)
    if not quiet:
        _tell(summary)
    return file


def _read(
    settings: Dataset,
    agent: AgentSpaces | None,
    rewarded: bool,
    heartbeat: Callable[[], None],
    to_estimate: bool = False,
) -> tuple[StepFile, str]:
    with stores.asking(settings.uri):
        store, root = fsspec.url_to_fs(revealed(settings.uri))
        folder = minari_folders.find(store, root)
        files = None if folder else listing(store, root, settings.uri)
    notes: list[str] = []
    with _on_disk(settings.uri):
        if files:
            for needed in ("duckdb", "pyarrow"):
                import_module(needed, minari_folders.EXTRA)
            from rljob.data.datasets.tables.reading import Table

            table = Table(settings, agent, rewarded, heartbeat, to_estimate)
            file, notes = table.read(files), table.notes
        else:
            with minari_folders.read(store, str(folder), agent, settings.actions) as (own, chunks):
                file = StepFile(own, settings.held_out)
                for steps in chunks:
                    file.append(steps)
                    heartbeat()
    if not file.steps:
        raise InputError(f"{settings.uri} has no steps")
    return file, redact("\n  ".join([*_summary(file, settings.uri), *notes]))


def _tell(summary: str) -> None:
    """On a user's own machine, the log shows only warnings."""
    print(summary, file=sys.stderr, flush=True)
    JOURNAL.info("%s", summary)


def _summary(file: StepFile, uri: str) -> list[str]:
    seen, acted = (" ".join(str(space).split()) for space in file.spaces)
    earned = f"the mean return is {file.total_reward / file.episodes:.4g}"
    return [
        f"Read {file.steps:,} steps in {file.episodes:,} episodes from {uri}",
        f"episodes: {file.terminations:,} terminate, {file.episodes - file.terminations:,} are cut "
        f"short, and {earned if file.rewarded else 'no reward was read'}",
        f"observations: {seen:.300}; actions: {acted:.300}",
    ]


@contextlib.contextmanager
def _on_disk(uri: str) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(f"dataset.uri: cannot read {uri}: {error}") from None
    except OSError as error:
        # A full disk may be well at the next try.
        raise StorageError(f"cannot read {uri} into the temporary folder: {error}") from error
