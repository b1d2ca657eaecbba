"""Putting rows in the order of their episodes, on disk, so that memory does not grow with them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rljob.data.datasets.formats.database import Database
from rljob.data.datasets.records import RecordLayout
from rljob.data.datasets.tables.decoding import Logged

_CHUNK_BYTES = 2**21
_KEYS_AT_ONCE = 2**16
_KEYS = pa.schema({"episode": pa.string(), "step": pa.float64(), "place": pa.int64()})


class Sorted(NamedTuple):
    episodes: Any
    rows: Logged


class Sorter:
    """DuckDB sorts only the keys, since a row may be as large as an image."""

    def __init__(self, database: Database, scratch: Path, parts: Logged) -> None:
        self._database, self._layout = database, RecordLayout(parts)
        self._spool, self._keys_path = (scratch / "rows").open("w+b"), str(scratch / "keys")
        self._keys = pa.ipc.new_stream(self._keys_path, _KEYS)
        self.count, self.least_step = 0, np.inf

    def add(self, episodes: Any, rows: Logged) -> None:
        places = self.count + np.arange(len(episodes))
        self._keys.write_batch(pa.record_batch([episodes, rows.step, places], _KEYS))
        self._spool.write(self._layout.pack(rows).view(np.uint8).data)
        self.count += len(places)
        self.least_step = min(self.least_step, rows.step.min())

    def episodes(self) -> int:
        return int(self._query().aggregate("count(DISTINCT episode)").fetchall()[0][0])

    def chunks(self, by_episode: bool) -> Iterator[Sorted]:
        """Each begins with the last row of the one before, which so is seen with its successor."""
        self._spool.flush()
        query = self._query().order("episode, step, place") if by_episode else self._query()
        size, held = max(1, _CHUNK_BYTES // self._layout.dtype.itemsize), list[Any]()
        for keys in query.project("episode, place").to_arrow_reader(_KEYS_AT_ONCE):
            keys = pa.concat_batches([*held, keys])
            for start in range(0, len(keys) - 1, size):
                yield self._read(keys.slice(start, size + 1))
            held = [keys.slice(len(keys) - 1)]
        yield self._read(held[0])

    def close(self) -> None:
        self._keys.close()
        self._spool.close()

    def _query(self) -> Any:
        # Not before now, since reading wide rows may take more.
        self._database.execute("SET memory_limit = '96MB'")
        return self._database.from_arrow(pa.ipc.open_stream(pa.OSFile(self._keys_path)))

    def _read(self, keys: Any) -> Sorted:
        places, size = keys["place"].to_numpy(), self._layout.dtype.itemsize
        # Rows that lie together are read at once, in whatever order they are wanted.
        order = np.argsort(places)
        starts = np.flatnonzero(np.diff(places[order], prepend=-2) != 1)
        lengths, file = np.diff(starts, append=len(places)) * size, self._spool.fileno()
        runs = zip(lengths.tolist(), (places[order[starts]] * size).tolist(), strict=True)
        records = np.empty(len(places), f"V{size}")
        records[order] = np.frombuffer(b"".join([os.pread(file, *run) for run in runs]), f"V{size}")
        return Sorted(keys["episode"], self._layout.unpack(records.view(self._layout.dtype)))
