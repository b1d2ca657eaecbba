from pathlib import Path

import pytest

import rljob

EXAMPLES = Path(__file__).parents[2] / "examples"
FOLLOWING = {"schedules": None, "callbacks": [{"name": "combination_lock:Promote"}]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "achieved"), [({}, 1), (FOLLOWING, 1), ({"schedules": None}, 0)]
)
def test_only_a_curriculum_opens_the_lock(tmp_path, monkeypatch, changes, achieved):
    monkeypatch.syspath_prepend(EXAMPLES)
    run = rljob.train(EXAMPLES / "curriculum.yaml", set=changes, out=tmp_path, single_process=True)
    assert run.evaluate(1)["meanReturn"] == run.result.evaluation_return == achieved
