"""DuckDB, set up to stay on this machine and on one thread."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

Database = duckdb.DuckDBPyConnection


@contextlib.contextmanager
def database(scratch: Path) -> Iterator[Database]:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,
        "temp_directory": str(scratch / "spilled"),
        "threads": 1,
    }
    with contextlib.closing(duckdb.connect(config=settings)) as connection:
        connection.execute("SET enable_progress_bar = false")
        try:
            yield connection
        except duckdb.IOException as error:
            raise OSError(str(error)) from error
