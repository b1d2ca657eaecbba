"""A column of a table as an array, whether its cells are typed or text."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rljob.data.datasets.checks import BadValue

_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def numbers(column: Any, decimal: str) -> np.ndarray:
    """[N, elements]. A cell may be a list, or text in brackets such as `[0.1, 2]`."""
    column, count = _present(column), len(column)
    if _is_text(column) and column[0].as_py().startswith(("[", "(")):
        if decimal == ",":
            raise BadValue(0, 0, "a list, whose commas may be decimal marks: use a column for each")
        # pandas writes NumPy's numbers with their type.
        column = pc.replace_substring_regex(column, r"np\.\w+\(", "(")
        inside = pc.utf8_trim_whitespace(pc.replace_substring_regex(column, r"[\[\](),]", " "))
        column = pc.utf8_split_whitespace(inside)
    while hasattr(column, "value_lengths"):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        if len(odd := np.flatnonzero((lengths != lengths[0]) | (lengths == 0))):
            problem = f"a list of {lengths[odd[0]]}, and not of {lengths[0] or 'numbers'}"
            raise BadValue(int(odd[0]) * count // len(lengths), 0, problem)
        column = column.flatten()
    try:
        values: np.ndarray = _parsed(_present(column), decimal).to_numpy(zero_copy_only=False)
    except BadValue as error:
        raise BadValue(error.row * count // len(column), 0, str(error)) from None
    return values.astype(np.int8 if values.dtype == bool else values.dtype).reshape(count, -1)


def texts(column: Any) -> np.ndarray:
    values: np.ndarray = column.cast(pa.string()).fill_null("").to_numpy(zero_copy_only=False)
    return values


def identifiers(column: Any) -> np.ndarray:
    """One missing value makes pandas write a file's whole numbers as 7.0."""
    return texts(
        pc.replace_substring_regex(_present(column).cast(pa.string()), r"^(\d+)\.0+$", r"\1")
    )


def positions(column: Any, decimal: str) -> np.ndarray:
    """Numbers, or dates and times in the form of ISO 8601, as numbers in the same order."""
    column = _present(column)
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")) if _is_text(column) else ():
        with contextlib.suppress(pa.ArrowInvalid):
            column[:1].cast(kind)
            column = _cast(column, kind, "a date and time like the first row's")
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    try:
        return numbers(column, decimal)[:, 0]
    except BadValue as error:
        raise BadValue(error.row, 0, f"{error}, nor a date such as 2026-01-31") from None


def _parsed(column: Any, decimal: str) -> Any:
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return column
    given = column = column.cast(pa.string())
    if decimal == ",":
        # A point could only separate thousands, or be a mistake.
        column = pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
    with contextlib.suppress(pa.ArrowInvalid):
        return column.cast(pa.float64())
    word = pc.index_in(pc.utf8_lower(column), pa.array(_WORDS.keys()))
    column = pc.coalesce(pa.array(_WORDS.values()).take(word), column)
    try:
        return _cast(column, pa.float64(), "a number")
    except BadValue as error:
        cell = given[error.row].as_py()
        mark = "." if decimal == "," else ","
        hint = f" with dataset.decimal set to '{decimal}'" if mark in cell else ""
        raise BadValue(error.row, 0, f"{cell!r:.60}, which is not a number{hint}") from None


def _cast(column: Any, kind: Any, wanted: str) -> Any:
    try:
        return column.cast(kind)
    except pa.ArrowInvalid:
        # The library does not say which cell it refused.
        for row, cell in enumerate(column):
            try:
                cell.cast(kind)
            except pa.ArrowInvalid:
                raise BadValue(row, 0, f"{cell.as_py()!r:.60}, which is not {wanted}") from None
        raise


def blank(column: Any) -> np.ndarray:
    empty = pc.equal(column, "").fill_null(True) if _is_text(column) else column.is_null()
    flags: np.ndarray = empty.to_numpy(zero_copy_only=False)
    return flags


def _present(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    for row in np.flatnonzero(blank(column))[:1].tolist():
        raise BadValue(row, 0, "empty")
    return column


def _is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))
