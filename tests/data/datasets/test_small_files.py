"""Small files are decoded together, which must not show."""

import pytest

from rljob.errors import InputError
from tests.data.datasets.support import CLEAN, HEADER, LINES, read, read_text


def write(folder, *texts):
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number}.csv").write_text(text)
    return folder


def test_each_may_have_its_own_order_and_spelling_of_columns(tmp_path):
    texts = [f"{HEADER}\n{line}\n" for line in LINES]
    texts[1] = texts[1].replace("1.5", "[1.5]")
    texts[2] = "\n".join(",".join(line.split(",")[::-1]) for line in texts[2].split())
    texts[3] = texts[3].replace("reward", "Reward")
    assert read(write(tmp_path / "logs", *texts)) == read_text(tmp_path, CLEAN)


def test_a_bad_value_is_named_with_its_own_file(tmp_path):
    texts = [f"{HEADER}\n{line}\n".replace("2.5", "lots") for line in LINES]
    with pytest.raises(InputError, match=r"2\.csv, row 2: observation_0 is 'lots'"):
        read(write(tmp_path / "logs", *texts))


def test_with_no_ids_each_still_ends_its_episode(tmp_path):
    text = "observation_0,observation_1,action,reward\n1,1,1,1\n2,2,2,2\n"
    rows, _ = read(write(tmp_path / "logs", text, text, text))
    assert rows.first == [1, 0, 0] * 3
