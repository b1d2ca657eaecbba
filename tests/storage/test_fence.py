"""tests/e2e/test_bucket.py runs the same cases on a real S3 server."""

import shutil

import pytest

from rljob.errors import StorageError
from tests.storage import fencing
from tests.storage.fencing import learner


@pytest.mark.parametrize("scheme", ["", "memory:/"])
@pytest.mark.parametrize("case", fencing.ALL)
def test_a_fence(case, scheme, tmp_path):
    case(f"{scheme}{tmp_path}")


def test_a_row_that_is_held_up_goes_to_the_file_that_was_replaced(tmp_path):
    old = learner(tmp_path, 0)
    old.write("progress.csv", b"1\n")
    with old.appending("progress.csv") as file:
        learner(tmp_path, 1).write("progress.csv", b"1\n2\n")
        file.write(b"late\n")
    with pytest.raises(StorageError), old.appending("progress.csv"):
        pass
    assert old.read("progress.csv") == b"1\n2\n"


def test_a_learner_whose_folder_is_deleted_writes_on_and_can_still_be_replaced(tmp_path):
    only = learner(tmp_path / "run", 0)
    shutil.rmtree(tmp_path / "run")
    (only / "policy").write("weights", b"kept")
    learner(tmp_path / "run", 1)
    with pytest.raises(StorageError):
        (only / "policy").write("weights", b"late")
    assert (only / "policy").read("weights") == b"kept"
