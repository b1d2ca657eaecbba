"""What a fence must do on any store. A test gives each of these the location of an empty folder."""

import pytest

from rljob.errors import StorageError
from rljob.storage import fence
from rljob.storage.folders import Folder


def learner(location, generation, rank=0, on_replaced=lambda: None):
    folder = Folder(location)
    folder.fence(generation, rank, on_replaced)
    folder.take_over()
    return folder


def an_earlier_learner_can_neither_write_nor_remove(location):
    told = []
    old = learner(location, 0, on_replaced=lambda: told.append(True))
    (old / "policy").write("weights", b"old")
    new = learner(location, 1)
    (new / "policy").write("weights", b"new")
    assert not told
    for change in (
        lambda: (old / "policy").write("weights", b"late"),
        lambda: old.write("result.json", b"late"),
        lambda: (old / "policy").remove("weights"),
    ):
        with pytest.raises(StorageError, match="a later learner"):
            change()
    assert (len(told), (new / "policy").read("weights")) == (3, b"new")
    assert (new.names(), len((new / fence.FOLDER).names())) == ([fence.FOLDER, "policy"], 1)


def a_write_that_is_held_up_after_its_check_does_not_land(location):
    old = learner(location, 0)
    check = old._fence.check

    def check_and_be_replaced():
        check()
        learner(location, 1).write("progress.csv", b"new")

    old._fence.check = check_and_be_replaced
    with pytest.raises(StorageError):
        old.write("progress.csv", b"old")
    assert Folder(location).read("progress.csv") == b"new"


def an_earlier_learner_that_starts_late_does_not_shut_its_successor_out(location):
    new, old = learner(location, 10), learner(location, 9)
    new.write("a", b"new")
    with pytest.raises(StorageError):
        old.write("a", b"old")
    assert new.read("a") == b"new"


def a_pod_replaces_only_its_own_rank_within_one_job(location):
    first, other, second = (learner(location, 3, rank) for rank in (0, 1, 0))
    other.write("a", b"other")
    second.write("b", b"second")
    with pytest.raises(StorageError):
        first.write("b", b"first")
    learner(location, 4, rank=0)
    with pytest.raises(StorageError):
        other.write("a", b"late")
    assert (first.read("a"), first.read("b")) == (b"other", b"second")


ALL = [
    an_earlier_learner_can_neither_write_nor_remove,
    a_write_that_is_held_up_after_its_check_does_not_land,
    an_earlier_learner_that_starts_late_does_not_shut_its_successor_out,
    a_pod_replaces_only_its_own_rank_within_one_job,
]
