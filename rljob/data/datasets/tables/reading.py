"""From the files of a table to its steps. Start here."""

import contextlib
import itertools
import posixpath
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import optree
import pyarrow as pa
import pyarrow.compute as pc

from rljob import spaces
from rljob.data.datasets import checks
from rljob.data.datasets.formats import cells
from rljob.data.datasets.formats.batch import Batch
from rljob.data.datasets.formats.database import database
from rljob.data.datasets.formats.files import Files
from rljob.data.datasets.formats.listing import Listing, TableFile
from rljob.data.datasets.step_file import StepFile
from rljob.data.datasets.tables.columns import Columns, some
from rljob.data.datasets.tables.decoding import Decoder
from rljob.data.datasets.tables.doubts import EPOCH, Doubts
from rljob.data.datasets.tables.episodes import Episodes, Order
from rljob.data.datasets.tables.sample import Rows, Sample
from rljob.data.datasets.tables.sorting import Sorter
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError
from rljob.spec.sections.dataset import Dataset

# A count starts near 0, unlike a date such as 20260131, which leaps at a month's end.
_LATEST_START = 100_000
_GROUP_BYTES = 2**20

_Group = list[tuple[int, Batch]]
"""Batches, each with the number of its file."""


class Table:
    def __init__(
        self,
        settings: Dataset,
        agent: AgentSpaces | None,
        rewarded: bool,
        heartbeat: Callable[[], None],
        to_estimate: bool = False,
    ) -> None:
        self._settings, self._heartbeat = settings, heartbeat
        self._columns = Columns(settings.columns, agent, rewarded)
        self._decoder = Decoder(settings, self._columns, agent)
        self._decoder.reads_propensities = to_estimate
        self._sample = Sample(settings.decimal)
        self._whole, self._clock = True, False
        self.notes: list[str] = []
        """What was read from where, in lines for the user."""

    def read(self, listing: Listing) -> StepFile:
        with tempfile.TemporaryDirectory() as scratch, database(Path(scratch)) as connection:
            files = Files(connection, self._columns.select, self._heartbeat)
            tables = self._tables(files, listing)
            batches = self._prepared(files, tables)
            sorter = Sorter(connection, Path(scratch), self._decoder.parts)
            with contextlib.closing(sorter):
                for group, watched in self._groups(batches):
                    self._add(sorter, group, watched)
                return self._written(sorter, [table.path for table in tables])

    def _tables(self, files: Files, listing: Listing) -> list[TableFile]:
        """A file is not passed over for its name alone: one of each suffix is looked into."""
        tried = {file.suffix: file for file in reversed(listing.others)}
        holding = {suffix for suffix, file in tried.items() if _holds_steps(files, file)}
        more = [file for file in listing.others if file.suffix in holding]
        if more and listing.tables:
            raise InputError(
                f"{more[0].path} holds steps too, and may be a copy: give it the suffix of its "
                "format, move it, or leave it out with a pattern such as *.csv in dataset.uri"
            )
        if not (tables := listing.tables or more):
            if len(listing.others) == 1:
                return listing.others
            raise InputError(
                f"dataset.uri: {self._settings.uri} holds no Minari dataset, and no CSV, "
                "JSON Lines or Parquet file"
            )
        self.notes.append(f"files: {_names(tables)}")
        if skipped := [file for file in listing.others if file.suffix not in holding]:
            self.notes.append(f"files that are no tables of steps: {_names(skipped)}")
        return tables

    def _prepared(self, files: Files, tables: list[TableFile]) -> Iterator[tuple[int, Batch]]:
        """Each batch with the number of its file, once the decoder has seen the first."""

        def everything() -> Iterator[tuple[int, Batch]]:
            first: tuple[str, set[str]] | None = None
            for index, table in enumerate(tables):
                for batch in files.batches(table):
                    first = first or (table.path, set(self._columns.found))
                    for field in first[1] ^ self._columns.found.keys():
                        raise InputError(f"of {first[0]} and {table.path}, only one has {field}")
                    yield index, batch

        batches = everything()
        if not (first := next(batches, None)):
            raise InputError(f"{self._settings.uri} has no steps")
        self.notes += self._columns.describe()
        again = self._decoder.prepare(
            first[1], lambda: (batch for _, batch in itertools.chain([first], batches))
        )
        for column, names in self._decoder.categories.names.items():
            numbered = [f"{number} is {name}" for number, name in enumerate(names)]
            self.notes.append(f"names in {column}: {some(numbered)}")
        return everything() if again else itertools.chain([first], batches)

    def _groups(self, batches: Iterator[tuple[int, Batch]]) -> Iterator[tuple[_Group, list[str]]]:
        """Small files of one layout are decoded together. Also gives the watched columns."""
        columns, group, size = self._columns, _Group(), 0
        before: Any = None
        for index, batch in batches:
            watched = [name for name in columns.watched if name in batch.columns]
            types = {name: column.type for name, column in batch.columns.items()}
            layout = (columns.found, watched, types)
            if group and (layout != before or size >= _GROUP_BYTES):
                # The next file has been opened by now, and its columns may be others.
                columns.found = before[0]
                yield group, before[1]
                columns.found, group, size = layout[0], [], 0
            group.append((index, batch))
            before, size = layout, size + sum(each.nbytes for each in batch.columns.values())
        columns.found = before[0]
        yield group, before[1]

    def _add(self, sorter: Sorter, group: _Group, watched: list[str]) -> None:
        batch, found = Batch.joined([batch for _, batch in group]), self._columns.found
        files = np.concatenate([np.full(len(each.rows), file) for file, each in group])
        try:
            rows, ids = self._decoder.decode(batch, files), []
            for name in found.get("episode", ()):
                with batch.blaming(name):
                    ids.append(cells.labels(batch.columns[name]))
        except InputError:
            if not group[1:]:
                raise
            # The files may only spell their values differently. If not, this names the right one.
            for each in group:
                self._add(sorter, [each], watched)
            return
        episodes = pc.binary_join_element_wise(*ids, " / ") if ids else pa.array(files).cast("utf8")
        sorter.add(episodes, rows)
        self._sample.add(batch, watched, episodes, rows)
        self._whole &= bool((rows.knows_next | rows.terminated).all())
        for name in found.get("step", ()):
            timed = cells.is_time(batch.columns[name]) or rows.step.min() >= EPOCH
            self._clock |= bool(timed or (rows.step % 1).any())

    def _is_bandit(self) -> bool:
        """As one long episode, a table would give no estimate."""
        if self._settings.bandit is not None:
            return self._settings.bandit
        is_for_estimates = self._decoder.reads_propensities or "propensity" in self._columns.found
        return is_for_estimates and not self._columns.orders_steps

    def _written(self, sorter: Sorter, paths: Sequence[str]) -> StepFile:
        columns, agent = self._columns, self._decoder.spaces()
        is_bandit = self._is_bandit()
        by_episode = "episode" in columns.found
        sample = self._sample.rows(by_episode)
        whole = self._whole and self._decoder.parts.next_observation is not None
        stride = None if self._clock or sorter.least_step > _LATEST_START else _stride(sample)
        order = Order(set(columns.found), whole, self._clock, sorter.least_step, stride)
        doubts = Doubts(sample, order, sorter.count, sorter.episodes)
        # Whole transitions need no order, unless the policy has a memory.
        needed = [field for field in columns.missing if field == "terminated" or not whole]
        if is_bandit:
            # A bandit's table has flags and labels of all kinds, and its order does not matter.
            telling = [field for field in needed if field in ("terminated", "episode")]
            doubt = self._settings.bandit is None and doubts.about(telling, by_name_too=True)
            self.notes.append("each row is an episode of one step, unless dataset.bandit is false")
        else:
            doubt = doubts.about(needed) or (not whole and doubts.about_ties())
        if doubt := doubt or (self._decoder.reads_propensities and columns.doubt_of_propensity()):
            raise InputError(f"{self._settings.uri}: {doubt}")
        file, episodes = StepFile(agent, self._settings.held_out), Episodes(order, paths)
        for chunk in sorter.chunks(by_episode):
            steps = episodes.steps(chunk, is_bandit)
            action = optree.tree_map(_shaped, spaces.as_tree(agent.action), steps.action)
            try:
                checks.check_masks(agent.action, steps.observation, action)
            except checks.BadValue as error:
                where = episodes.where(chunk.rows, error.row)
                raise InputError(f"{where}: action is {error}") from None
            marks = steps.marks if self._decoder.reads_propensities else None
            file.append(steps._replace(action=action, marks=marks))
            self._heartbeat()
        file.categories, file.is_bandit = self._decoder.categories.names, is_bandit
        file.has_order = columns.orders_steps
        if episodes.breaks:
            self.notes.append(
                f"steps that end an episode by not leading to the next row: {episodes.breaks:,}"
            )
        if episodes.breaks > episodes.links:
            file.disorder = doubts.about(columns.missing) or "add the columns episode and step"
        return file


def _holds_steps(files: Files, file: TableFile) -> bool:
    batches: Any = files.batches(file)
    with contextlib.suppress(InputError), contextlib.closing(batches):
        return next(batches, None) is not None
    return False


def _stride(sample: Rows) -> float | None:
    rises = np.diff(sample.step)[sample.inside]
    least = rises[rises > 0].min(initial=np.inf)
    return float(least) if np.count_nonzero(rises == least) > 0.9 * len(rises) else None


def _shaped(part: Any, leaf: np.ndarray) -> np.ndarray:
    return leaf.astype(part.dtype).reshape(len(leaf), *part.shape)


def _names(files: Sequence[TableFile]) -> str:
    return some([posixpath.basename(file.path) for file in files], 8)
