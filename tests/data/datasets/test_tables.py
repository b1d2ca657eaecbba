import gzip
import random
import re
from operator import itemgetter

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text

from rljob.data.datasets.tables import sorting
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError
from tests.data.datasets.support import CLEAN, HEADER, LINES, read, read_text


def test_each_episode_ends_in_a_row_of_its_own(tmp_path):
    rows, _ = read_text(tmp_path, CLEAN)
    assert [seen[0] for seen in rows.observation] == [0.5, 1.5, 2.5, 2.5, 3.5, 4.5, 4.5]
    assert rows.reward == [0, 10, 20, 30, 0, 40, 50]
    assert rows.first == [1, 0, 0, 0, 1, 0, 0]
    assert rows.valid == [1, 1, 1, 0, 1, 1, 0]
    assert rows.terminated == [0, 0, 1, 0, 0, 0, 0]
    assert rows.has_outcome == [1, 1, 1, 0, 1, 0, 0]


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", " , ")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,,,,,\n  \n"),
        CLEAN.strip(),
        CLEAN.replace("a,", "7,").replace("7,0", "7.0,0"),
        re.sub(r"(\d\.5),(\d)", r'"[np.float32(\1), \2]"', CLEAN).replace("_0,observation_1", ""),
        "\ufeff" + CLEAN,
        "Orders, spring 2026\n\n" + CLEAN,
        "Orders,,,,,,\n,,,,,,\n" + CLEAN,
        "Orders, spring\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("false", "f").replace("true", "t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        re.sub("[^,\n]+", r'"\g<0>"', CLEAN),
        CLEAN.replace(HEADER, HEADER.title()).replace("false", "FALSE").replace("true", "Yes"),
        CLEAN.replace(",1,10,", ",1.0,1e1,"),
        re.sub(r"(\d\.5),(\d)", r'"[\1, \2]"', CLEAN).replace("_0,observation_1", ""),
        re.sub(r"(?m)^(\w),(\d+),", lambda m: f"{m[1]},2026-01-{int(m[2]) + 1:02},", CLEAN),
        "\n".join([HEADER, *(LINES[i] for i in (4, 2, 0, 3, 1))]),
    ],
)
def test_a_log_as_people_save_it_gives_the_same_steps(tmp_path, text):
    assert read_text(tmp_path, text) == read_text(tmp_path, CLEAN)


def test_a_decimal_comma_is_a_setting(tmp_path):
    european = CLEAN.replace(",", ";").replace(".", ",")
    assert read_text(tmp_path, european, decimal=",") == read_text(tmp_path, CLEAN)
    with pytest.raises(InputError, match=r"row 2: observation_0 is '0,5'.* dataset.decimal"):
        read_text(tmp_path, european)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.5", "nan", "log.csv, row 3: observation_0 is nan, which is not finite"),
        ("4.5,5", "4.5,9.1", r"log.csv, row 6: observation_1 is 9.1, outside Box"),
        ("4,1,40", "4,4,40", r"row 5: action is 4, outside Discrete\(3, start=1\)"),
        ("4,1,40", "4,1.5,40", "row 5: action is 1.5, which is not whole"),
        ("b,9,3.5", "\n \n,,\nb,9,", "row 8: observation_0 is empty"),
        (",30,", ",$30,", r"row 4: reward is '\$30', which is not a number"),
        ("b,10", "b,9", "row 6: the episode b has the same step at .*row 5"),
        ("b,10", "b,Monday", "row 6: step is 'Monday', .* nor a date"),
        ("b,", "a,", "row 5: the episode a goes on, although it ended at .*row 4"),
        ("40,false", "40", "row 5: it has fewer cells than the header's 7"),
        ("40,false", "40,false,1", "Line: 5; Original Line: b,9"),
        ("b,9,3.5", '"a",3,1,1,1,1,0\n,"9,3.5', "row 6"),
        (",30,", ",f,", "row 4: reward is 'f', which is not a number"),
        (",10,false", ",(10),false", r"row 2: reward is '\(10\)', which is not"),
        ("0.5,1,1", "[0.5 ... 1],1,1", "row 2: observation_0 is a list that was cut short"),
        ("reward", "profit", "no column holds reward: .* The columns are episode, step"),
        ("observation_1", "action", "two columns are named action"),
        ("observation_1", "other", r"observation has 1 numbers in 1 column, and Box.* needs 2"),
        (CLEAN, HEADER + "\n", "has no steps"),
        ("terminated", "Done", "terminated could be in Done"),
        ("observation_1", "observation_2", "skip the number 1"),
        (
            CLEAN,
            "episode,observation_0,observation_1,action,reward\n1,1,1,1,5\n",
            "add the column term",
        ),
        (CLEAN, "", "log.csv is empty"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_row(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, CLEAN.replace(old, new))


def test_without_ids_an_episode_ends_at_its_flag_and_disorder_is_refused(tmp_path):
    without = CLEAN.replace("episode,", "shop,")
    assert read_text(tmp_path, without) == read_text(tmp_path, CLEAN)
    with pytest.raises(InputError, match=r"row 6: its step is not after .*columns\.episode"):
        read_text(tmp_path, without.replace("b,10", "b,1"), columns={"episode": []})


def test_nested_spaces_take_a_field_for_each_part(tmp_path):
    agent = AgentSpaces(
        Dict(note=Text(9), level=Box(0, 9, ()), action_mask=MultiBinary(2)), Discrete(2)
    )
    text = 'observation.note,depth,left,right,action,reward\n"a, b",3,1,0,0,1\n,4,0,1,1,1\n'
    columns = {"observation.level": "depth", "observation.action_mask": ["left", "right"]}
    seen = read_text(tmp_path, text, agent, columns=columns)[0].observation
    assert (seen["note"], seen["level"]) == (["a, b", "", ""], [3, 4, 4])
    with pytest.raises(InputError, match="row 3: action is 0, which action_mask forbids"):
        read_text(tmp_path, text.replace("1,1,1", "1,0,1"), agent, columns=columns)
    with pytest.raises(InputError, match=r"did you mean observation\.level\?"):
        read_text(tmp_path, text, agent, columns={"observation.levels": "depth"})


@pytest.mark.parametrize(
    ("settings", "space"),
    [
        ({}, Discrete(3, start=1)),
        ({"actions": "continuous"}, Box(1, 3, (1,))),
        ({"columns": {"action": "observation_0"}}, Box(0.5, 4.5, (1,))),
        ({"columns": {"action": ["action", "step"]}}, MultiDiscrete([3, 11], start=[1, 0])),
    ],
)
def test_with_no_environment_the_spaces_follow_from_the_values(tmp_path, settings, space):
    assert read_text(tmp_path, CLEAN, None, **settings)[1] == (Box(-np.inf, np.inf, (2,)), space)


@pytest.mark.parametrize("seed", range(5))
def test_rows_in_any_order_and_any_files_give_the_logged_episodes(seed, monkeypatch):
    monkeypatch.setattr(sorting, "_CHUNK_BYTES", 1000 * seed + 1)
    dice = random.Random(seed)
    lengths = [dice.randint(1, 9) for _ in range(10)]
    steps = [
        {"episode": e, "step": t, "observation": [e, t], "next_observation": [e, t + 1]}
        | {"action": 1 + t % 3, "reward": t + 1.0}
        for e, length in enumerate(lengths)
        for t in range(length)
    ]
    dice.shuffle(steps)
    root = f"memory://logs-{seed}"
    with fsspec.open(f"{root}/day=1/a.parquet", "wb") as file:
        pyarrow.parquet.write_table(pa.Table.from_pylist(steps[::2]), file, row_group_size=3)
    lines = [steps[0], *(map('"{}"'.format, each.values()) for each in steps[1::2])]
    with fsspec.open(f"{root}/day=2/b.csv.gz", "wb") as file:
        file.write(gzip.compress("\n".join(map(",".join, lines)).encode()))
    fsspec.filesystem("memory").pipe(f"{root}/._b.csv", b"\0")

    rows, _ = read(root, heldOut=0.2)
    wanted = [[e, t] for e, length in enumerate(lengths) for t in range(length + 1)]
    assert rows.observation == wanted
    assert rows.reward == list(map(itemgetter(1), wanted))
    assert rows.has_outcome == rows.valid
    assert {e for (e, _), held in zip(wanted, rows.held_out, strict=True) if held} == {4, 9}


def test_a_next_observation_is_needed_only_before_a_time_limit(tmp_path):
    text = CLEAN.replace("\n", ",\n").replace("terminated,", "terminated,next_observation")
    rows, _ = read_text(tmp_path, text.replace("50,false,", "50,false,[7 8]"))
    assert (rows.observation[-1], rows.has_outcome) == ([7, 8], rows.valid)


def test_a_partitioned_table_takes_columns_from_its_folders(tmp_path):
    (tmp_path / "log.csv").write_text(CLEAN)
    table = pyarrow.csv.read_csv(tmp_path / "log.csv")
    pyarrow.parquet.write_to_dataset(table, tmp_path / "parts", ["episode", "step"])
    assert read(tmp_path / "parts") == read(tmp_path / "log.csv")


def test_a_missing_dataset_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / "logs")
