import bz2
import gzip
import json
import uuid

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from gymnasium.spaces import Box, Dict, Discrete, Text

from rljob.data.datasets.formats.database import database
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError, StorageError
from tests.data.datasets.support import CLEAN, HEADER, LINES, SPACES, read, read_text

TABLE = pyarrow.csv.read_csv(pa.py_buffer(CLEAN.encode()))
JSON_LINES = "".join(json.dumps(row) + "\n" for row in TABLE.to_pylist())


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read_text(tmp_path_factory.mktemp("clean"), CLEAN)


def with_notes(*notes):
    return "\n".join(map(",".join, zip([HEADER, *LINES], ["note", *notes], strict=True)))


def parquet_of(table):
    pyarrow.parquet.write_table(table, buffer := pa.BufferOutputStream())
    return buffer.getvalue().to_pybytes()


@pytest.mark.parametrize(
    "notes",
    [
        ("ok", '"urgent', "ok", "ok", "ok"),
        ("'tis", "ok", "ok", "the boys'", "ok"),
        ('"a,\n\nb"', '"say ""x"""', "", "#", "ok"),
    ],
)
def test_no_quote_in_a_note_costs_a_row(tmp_path, clean, notes):
    assert read_text(tmp_path, with_notes(*notes)) == clean


def test_two_stray_quotes_that_would_swallow_rows_are_refused(tmp_path):
    with pytest.raises(InputError, match="row 3: a quote opens"):
        read_text(tmp_path, with_notes("ok", '"urgent', "ok", '5"', "ok"))


def test_text_keeps_its_line_breaks(tmp_path):
    agent = AgentSpaces(Text(9), Discrete(2))
    text = 'observation,action,reward,terminated\n"a\n\nb",1,1,1\n'
    assert read_text(tmp_path, text, agent)[0].observation[0] == "a\n\nb"


def test_another_encoding_matters_only_in_a_column_that_is_needed(tmp_path, clean):
    (path := tmp_path / "log.csv").write_text(with_notes(*"äbcde"), "cp1252")
    assert read(path) == clean
    path.write_text(CLEAN.replace("b,", "ä,"), "cp1252")
    with pytest.raises(InputError, match="row 5: episode is not UTF-8"):
        read(path)
    path.write_text(CLEAN, "utf-16")
    with pytest.raises(InputError, match="is not UTF-8"):
        read(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.jsonl", JSON_LINES.encode()),
        ("log.ndjson.gz", gzip.compress(JSON_LINES.replace(": 20", ': "20"').encode())),
        ("log.json", json.dumps(TABLE.to_pylist(), indent=1).encode()),
        ("part-0000", parquet_of(TABLE)),
        ("it's [1]*?.csv.bz2", bz2.compress(CLEAN.encode())),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_each_format_gives_the_same_steps(tmp_path, clean, name, content):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path) == clean


def test_json_objects_are_the_parts_of_a_dict(tmp_path):
    rows = [
        {"observation": {"q": i, "r": [5, 6]}, "action": i, "g": 0, "G": 7, "terminated": True}
        for i in range(2)
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    steps, spaces = read(tmp_path, None, columns={"reward": "G"})
    assert steps.reward == [0, 7, 0, 7]
    assert spaces.observation == Dict(r=Box(-np.inf, np.inf, (2,)), q=Box(-np.inf, np.inf, (1,)))
    assert (steps.observation["q"][2], steps.observation["r"][2]) == ([1], [5, 6])


def test_a_name_that_looks_like_sql_is_a_name(tmp_path, clean):
    name = """x"'); DROP TABLE keys; -- #1 {}"""
    (tmp_path / "log.parquet").write_bytes(parquet_of(TABLE.rename_columns({"reward": name})))
    assert read(tmp_path, columns={"reward": name}) == clean


@pytest.mark.parametrize(
    "episode",
    [
        pa.array([uuid.UUID(int=2**127 + i // 3).bytes for i in range(5)], pa.uuid()),
        pa.array([b"\xff" + bytes([65 + i // 3]) for i in range(5)]),
        TABLE["episode"].cast(pa.string_view()),
        TABLE["episode"].dictionary_encode(),
    ],
    ids=["uuid", "bytes", "view", "dictionary"],
)
def test_parquet_ids_and_times_of_any_type_give_the_same_steps(tmp_path, clean, episode):
    times = pa.array(np.arange(5), pa.timestamp("ms", "Asia/Tokyo"))
    table = TABLE.set_column(0, "episode", episode).set_column(1, "step", times)
    (tmp_path / "log.parquet").write_bytes(parquet_of(table))
    assert read(tmp_path) == clean


@pytest.mark.parametrize("absent", [[], ["episode"]])
def test_an_unused_column_may_be_of_any_type(tmp_path, clean, absent):
    table = TABLE.drop_columns(absent)
    for name, column in {
        "map": pa.array([[("a", 1)]] * 5, pa.map_(pa.string(), pa.int8())),
        "ragged": [[], [1.0], None, [1.0, 2.0], [3.0]],
        "records": [[{"a": "b"}]] * 5,
        "nothing": [None] * 5,
        "bytes": [b"\xff"] * 5,
        "time": pa.array(range(5), pa.time32("s")),
        "money": pa.array([7] * 5).cast(pa.decimal128(30, 2)),
        "far": [np.inf, -np.inf, np.nan, 1e300, 0.25],
    }.items():
        table = table.append_column(name, pa.array(column))
    (tmp_path / "log.parquet").write_bytes(parquet_of(table))
    assert read(tmp_path) == clean


def test_a_tensor_is_read_as_it_was_written_unless_it_was_transposed(tmp_path):
    def written(seen):
        table = {"observation": pa.FixedShapeTensorArray.from_numpy_ndarray(seen)}
        table |= {"action": [0, 1], "reward": [1, 1], "terminated": [0, 1]}
        (tmp_path / "log.parquet").write_bytes(parquet_of(pa.table(table)))
        return read(tmp_path, AgentSpaces(Box(0, 255, seen.shape[1:], np.uint8), Discrete(2)))[0]

    images = np.arange(48, dtype=np.uint8).reshape(2, 2, 3, 4)
    assert written(images).observation[:2] == images.tolist()
    with pytest.raises(InputError, match="stored transposed"):
        written(images.transpose(0, 3, 1, 2))


def test_rotated_files_are_read_from_the_oldest_on(tmp_path, clean, capsys):
    for name, lines in (
        ("log.csv.10", "0"),
        ("log.csv.2.gz", "1"),
        ("log.csv.1", "23"),
        ("log.csv", "4"),
    ):
        with fsspec.open(tmp_path / name, "wt", compression="infer") as file:
            file.write("\n".join([HEADER, *(LINES[int(i)] for i in lines)]))
    (tmp_path / "README.md").write_text("The columns are observation, action and reward.")
    assert read(tmp_path, columns={"step": []}) == clean
    printed = capsys.readouterr().err
    assert printed.startswith(f"Read 5 steps in 2 episodes from {tmp_path}\n")
    for told in ("return is 75", "log.csv.1, log.csv\n", "steps: README.md", "takes: step"):
        assert told in printed
    (tmp_path / "log.csv.bak").write_text(CLEAN)
    with pytest.raises(InputError, match=r"log\.csv\.bak holds steps too"):
        read(tmp_path)


@pytest.mark.parametrize("below", ["", "/log.csv", "/*.csv"])
def test_a_folder_above_the_uri_is_no_column(tmp_path, below):
    (folder := tmp_path / "terminated=1" / "episode=7").mkdir(parents=True)
    (folder / "log.csv").write_text("observation,action,reward\n1,1,1\n2,2,2\n")
    assert read(f"{folder}{below}", None)[0].first == [1, 0, 0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.parquet", parquet_of(TABLE)[:-30]),
        ("log.parquet", b"PAR1" + b"\xff" * 200 + parquet_of(TABLE)[204:]),
        ("log.csv.gz", gzip.compress(CLEAN.encode())[:-12]),
        ("log.csv.gz", gzip.compress(CLEAN.encode())[:12] + b"\xff" * 99),
        ("log.csv.bz2", b"BZh9" + b"\xff" * 99),
        ("log.jsonl", JSON_LINES[:-9].encode()),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_damaged_file_is_bad_input(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} is damaged") as caught:
        read(tmp_path, SPACES)
    assert "\n" not in str(caught.value)


def test_a_store_that_fails_is_an_outage(monkeypatch):
    def fail(*_):
        raise RuntimeError("no answer")

    fsspec.filesystem("memory").pipe("/outage/log.csv", CLEAN.encode())
    monkeypatch.setattr(MemoryFileSystem, "get_file", fail)
    with pytest.raises(StorageError, match="no answer"):
        read("memory://outage")


def test_duckdb_needs_and_fetches_no_extension(tmp_path):
    with database(tmp_path) as connection:
        [allowed] = connection.sql(
            "SELECT current_setting('autoinstall_known_extensions'), "
            "current_setting('autoload_known_extensions')"
        ).fetchall()
    assert allowed == (False, False)
