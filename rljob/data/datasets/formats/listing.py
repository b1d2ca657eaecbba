"""The files that `dataset.uri` names, in the order in which they were written."""

import posixpath
import re
from typing import Any, NamedTuple
from urllib.parse import unquote

from rljob.errors import InputError

_TABLE = re.compile(
    r"(?P<stem>.*\.(parquet|pq|csv|tsv|jsonl|ndjson))([-._](?P<rotation>\d[-\d_T]*))?"
    r"(\.(gz|bz2|xz|zst|lz4|zip))?",
    re.IGNORECASE,
)
# Spark, editors and macOS leave files of their own beside the data.
_HIDDEN = re.compile(r"/[._~]")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class TableFile(NamedTuple):
    store: Any
    """An fsspec file system."""
    path: str
    folders: dict[str, str]
    """The columns that a partitioned table keeps in its folders' names, as in `day=3/`."""

    @property
    def suffix(self) -> str:
        """That of its format, before any that rotating or compressing it has added."""
        match = _TABLE.fullmatch(self.path)
        name = match["stem"] if match else re.sub(r"\.(gz|bz2|xz)$", "", self.path)
        return re.sub(r"\d+", "0", posixpath.splitext(name)[1].lower())


class Listing(NamedTuple):
    tables: list[TableFile]
    others: list[TableFile]
    """Those whose names do not say that they are tables."""


def listing(store: Any, root: str, uri: str) -> Listing:
    if store.isfile(root):
        return Listing([TableFile(store, root, {})], [])
    if store.isdir(root):
        base, paths = root.rstrip("/"), store.find(root)
    else:
        base = re.split(r"[*?\[]", root)[0].rpartition("/")[0]
        matches = store.glob(root, detail=True)
        paths = [path for path, about in matches.items() if about["type"] != "directory"]
        paths += [each for path in matches.keys() - paths for each in store.find(path)]
    if not paths:
        raise InputError(f"dataset.uri: {uri} does not exist, or is empty")
    # A pattern may ask for hidden names itself.
    own = len(_HIDDEN.findall(root.removeprefix(base)))
    found = Listing([], [])
    for path in sorted(set(paths), key=_age):
        below = path.removeprefix(base)
        if len(_HIDDEN.findall(below)) <= own:
            pairs = re.findall(r"/([^/=]+)=([^/]*)(?=/)", below)
            folders = {key: unquote(value).replace(_NO_VALUE, "") for key, value in pairs}
            kind = found.tables if _TABLE.fullmatch(path) else found.others
            kind.append(TableFile(store, path, folders))
    return found


def _age(path: str) -> tuple[Any, ...]:
    """An episode goes on from part 9 to part 10, and from log.csv.2 over log.csv.1 to log.csv."""
    match = _TABLE.fullmatch(path)
    stem, rotation = (match["stem"], match["rotation"] or "") if match else (path, "")
    number = int(rotation) if rotation.isdecimal() and len(rotation) < 6 else 0
    counted = re.sub(r"\d+", lambda digits: digits[0].zfill(20), stem)
    return counted, not rotation, -number, rotation, path
