"""CSV files. DuckDB finds the dialect and reads the cells, and here no row may go missing."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rljob.data.datasets.formats import cells
from rljob.data.datasets.formats.batch import Batch, Choice, Select, batches_of
from rljob.data.datasets.formats.database import Database
from rljob.errors import InputError

_MOST_LINES_ABOVE = 100
_LONGEST_LINE = 2**24
# DuckDB skips empty lines, which would shift the rows' numbers. Both of these count as white space.
_FILLER, _END = "\x1f", "\x1e"
_UNDECODED = "\ufffd"

_LINE = "(?, header = false, all_varchar = true, comment = '', quote = '\"', escape = '\"')"
_QUOTING = """SELECT Quote, Escape FROM sniff_csv(?, delim = ?, header = false, all_varchar = true,
    comment = '', null_padding = true, sample_size = -1, max_line_size = ?)"""
# No cell is the text for null, so a null is a cell that its row lacks.
_ROWS = """FROM read_csv(?, columns = ?, delim = ?, quote = ?, escape = ?, max_line_size = ?,
    auto_detect = false, header = false, hive_partitioning = false, parallel = false,
    null_padding = true, nullstr = chr(29))"""


class _Header(NamedTuple):
    separator: str
    names: list[str]


class CsvReader:
    def __init__(self, database: Database, heartbeat: Callable[[], None]) -> None:
        self._database, self._heartbeat = database, heartbeat
        self._last_header: dict[str, _Header] = {}

    def batches(self, text: TextIO, copy: Path, path: str, select: Select) -> Iterator[Batch]:
        number, header, choice = self._header(text, copy, path, select)
        seen = self._copy_rows(text, copy, number)
        quote, escape = self._quoting(copy, header.separator) if '"' in seen else ("", "")
        places = [str(place) for place in range(len(header.names))]
        dialect = [dict.fromkeys(places, "VARCHAR"), header.separator, quote, escape]
        rows = self._database.sql(_ROWS, params=[str(copy), *dialect, _LONGEST_LINE])
        for raw in batches_of(rows, path, places):
            batch = _chosen(raw, header, choice, bool(quote))
            for name in choice.needed if _UNDECODED in seen else ():
                wrong = cells.flags(pc.match_substring(batch.columns[name], _UNDECODED))
                batch.refuse(wrong, f"{name} is not UTF-8 text: save the file as CSV in UTF-8")
            if len(batch.rows):
                yield batch
        if raw.columns["0"][-1].as_py() != _END:
            raise InputError(f"{path}, row {raw.rows[-1]}: a quote opens, and never closes")

    def _header(
        self, text: TextIO, scratch: Path, path: str, select: Select
    ) -> tuple[int, _Header, Choice]:
        """The first line that names the needed columns, with its number."""
        likeliest: list[str] = []
        for number in range(1, _MOST_LINES_ABOVE + 2):
            if "\0" in (line := text.readline(_LONGEST_LINE)):
                raise InputError(f"{path} is not UTF-8 text: save it as CSV in UTF-8")
            if line.strip():
                with contextlib.suppress(InputError, duckdb.Error):
                    header = self._last_header.get(line) or self._split(line, scratch)
                    likeliest = max(likeliest, header.names, key=len)
                    self._last_header = {line: header}
                    return number, header, select(header.names)
        if likeliest:
            select(likeliest)
        raise InputError(f"{path} is empty")

    def _split(self, line: str, scratch: Path) -> _Header:
        scratch.write_text(line, "utf-8")
        [(separator,)], [names] = (
            self._database.execute(query + _LINE, [str(scratch)]).fetchall()
            for query in ("SELECT Delimiter FROM sniff_csv", "FROM read_csv")
        )
        named = [(name or "").strip() or f"column{place}" for place, name in enumerate(names)]
        return _Header(separator, named)

    def _copy_rows(self, text: TextIO, copy: Path, above: int) -> set[str]:
        """Each line keeps its number. Returns which of the troublesome characters there are."""
        seen: set[str] = set()
        with copy.open("w", encoding="utf-8") as rows:
            rows.write(f"{_FILLER}\n" * above)
            while chunk := text.read(2**22) + text.readline(_LONGEST_LINE):
                seen.update(each for each in ('"', _UNDECODED) if each in chunk)
                rows.write(re.sub("\n(?=\n)", f"\n{_FILLER}", f"\n{chunk}")[1:])
                self._heartbeat()
            rows.write(f"\n{_END}\n")
        return seen

    def _quoting(self, copy: Path, separator: str) -> tuple[str, str]:
        """A logger that never quotes may still write a quote. An apostrophe is never one."""
        try:
            sniffed = self._database.execute(_QUOTING, [str(copy), separator, _LONGEST_LINE])
        except duckdb.InvalidInputException:
            # Reading it will name the line.
            return '"', '"'
        [(quote, escape)] = sniffed.fetchall()
        return ("", "") if quote == "(empty)" else ('"', "\\" if escape == "\\" else '"')


def _chosen(raw: Batch, header: _Header, choice: Choice, quoted: bool) -> Batch:
    """The columns by their names, without the blank rows."""
    columns = list(raw.columns.values())
    if quoted:
        columns = [_without_line_marks(raw, column, header) for column in columns]
    if (short := cells.flags(columns[-1].is_null())).any():
        lacking = pa.concat_arrays([each.filter(pa.array(short)) for each in columns])
        filled = ~cells.blank(pc.utf8_trim_whitespace(lacking)).reshape(len(columns), -1)
        problem = f"it has fewer cells than the header's {len(columns)}, or an unclosed quote"
        raw._replace(columns={}).only(short).refuse(filled.sum(axis=0) > 0, problem)
    wanted = {*choice.needed, *choice.watched}
    pairs = zip(header.names, columns, strict=True)
    named = {name: pc.utf8_trim_whitespace(column) for name, column in pairs if name in wanted}
    kept = np.zeros(len(raw.rows), bool)
    for name in choice.needed:
        kept |= ~cells.blank(named[name])
        if (kept | short).all():
            break
    batch = raw._replace(columns=named)
    return batch if kept.all() else batch.only(kept)


def _without_line_marks(raw: Batch, column: Any, header: _Header) -> Any:
    """Two stray quotes make one cell of the rows between them, which shows in its separators."""
    if not pc.any(pc.match_substring(column, "\n")).as_py():
        return column
    column = pc.replace_substring(column, _FILLER, "")
    breaks = pc.count_substring_regex(column, "\n+").fill_null(0).to_numpy()
    separators = pc.count_substring(column, header.separator).fill_null(0).to_numpy()
    lists = cells.flags(pc.starts_with(column, "["))
    swallowed = (breaks > 0) & (separators == breaks * (len(header.names) - 1)) & ~lists
    raw.refuse(swallowed, "a quote opens, and takes the rows below into one cell")
    return column
