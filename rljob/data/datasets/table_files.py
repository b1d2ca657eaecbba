"""CSV and Parquet files as batches of columns, with the number of each row in its file."""

import csv
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from rljob.errors import InputError

_SEPARATORS = ",;\t|"
_MOST_LINES_ABOVE = 100
_LONGEST_LINE = 2**24
_BATCH_BYTES = 2**22

Select = Callable[[Sequence[str]], Sequence[str]]
"""From a file's columns to those that are needed. Raises InputError if one is missing."""


class Batch(NamedTuple):
    columns: dict[str, Any]
    rows: np.ndarray
    """Counted from 1, and in a CSV file as a spreadsheet counts them."""


def batches(files: Any, path: str, select: Select) -> Iterator[Batch]:
    read = _parquet if path.lower().endswith((".parquet", ".pq")) else _csv
    # A partitioned table keeps some columns in its folders' names, as in day=3/.
    folders = {key: unquote(value) for key, value in re.findall(r"/([^/=]+)=([^/]*)(?=/)", path)}

    def select_own(names: Sequence[str]) -> list[str]:
        needed = select([*names, *(key for key in folders if key not in names)])
        return [name for name in needed if name in names]

    try:
        for columns, rows in read(files, path, select_own):
            constant = {key: pa.repeat(value, len(rows)) for key, value in folders.items()}
            yield Batch(constant | columns, rows)
    except (pa.ArrowException, csv.Error, EOFError, gzip.BadGzipFile, lzma.LZMAError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split()):.300}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from None


def _parquet(files: Any, path: str, select: Select) -> Iterator[Batch]:
    with files.open(path, "rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=_BATCH_BYTES)
        whole, done = file.schema_arrow.empty_table(), 0
        needed = _selected(path, select, _flat(whole).column_names)
        outer = [
            n for n in whole.column_names if {*_flat(whole.select([n])).column_names} & {*needed}
        ]
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        each = max((group.total_byte_size // (group.num_rows or 1) for group in groups), default=1)
        size = min(2**14, max(1, _BATCH_BYTES // (each or 1)))
        for batch in file.iter_batches(size, columns=outer, use_threads=False):
            table = _flat(pa.Table.from_batches([batch]))
            columns = {name: table[name].combine_chunks() for name in needed}
            yield Batch(columns, done + 1 + np.arange(len(batch)))
            done += len(batch)


def _flat(table: Any) -> Any:
    """A struct's fields become columns, named by their paths."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _csv(files: Any, path: str, select: Select) -> Iterator[Batch]:
    with files.open(path, "rb", compression="infer") as stream:
        above, separator, names = _header(stream, path, select)
    needed, blank, done = list(select(names)), list[int](), 0
    places = [str(names.index(name)) for name in needed]

    def invalid(row: Any) -> str:
        if row.text.strip(f"{separator} \t"):
            return "error"
        blank.append(row.number)
        return "skip"

    with files.open(path, "rb", compression="infer") as stream:
        reader = pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=max(_BATCH_BYTES // 4, 64 * len(names)),
                skip_rows=above + 1,
                column_names=list(map(str, range(len(names)))),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=invalid,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()), include_columns=places
            ),
        )
        for batch in reader:
            rows = above + 2 + done + np.arange(len(batch))
            rows += np.searchsorted(np.array(blank) - np.arange(len(blank)), rows, side="right")
            done += len(batch)
            cells = [pc.utf8_trim_whitespace(column) for column in batch.columns]
            filled = np.any([pc.binary_length(each).to_numpy() for each in cells], axis=0)
            if filled.any():
                kept = (each.filter(filled) for each in cells)
                yield Batch(dict(zip(needed, kept, strict=True)), rows[filled])


def _header(stream: Any, path: str, select: Select) -> tuple[int, str, list[str]]:
    """The first line that names the needed columns: its index, its separator and its names."""
    text, likeliest = io.TextIOWrapper(stream, "utf-8-sig", newline=None), list[str]()
    for index in range(_MOST_LINES_ABOVE + 1):
        line = text.readline(_LONGEST_LINE)
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells]
            try:
                select(names)
            except InputError:
                likeliest = max(likeliest, names, key=len)
            else:
                return index, separator, names
    if not any(likeliest):
        raise InputError(f"{path} is empty")
    _selected(path, select, likeliest)
    raise AssertionError("those columns were refused before")


def _selected(path: str, select: Select, names: Sequence[str]) -> Sequence[str]:
    try:
        return select(names)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
