"""Groups of actors, on errands whose returns are known: 1 for a short one, and 10 for a long one.

The job's return is 5.5. Pooled, the many short episodes would bring it down to 2.5 or less.
"""

import json

import pytest

import rljob
from rljob import InputError
from rljob.experiments.display import summary
from rljob.rollout.evaluation.dataset import record
from rljob.rollout.evaluation.saved_policy import Saved
from rljob.storage import runs
from rljob_cli.training import single_process
from tests.learner.small import small
from tests.learning import quick
from tests.support import job

ERRAND = {"factory": "tests.learning.envs:Errand", "infoMetrics": ["pay"]}
EVALUATION = {"intervalEnvSteps": 200, "episodes": 2}
RETURNS = {"short": 1, "long": 10}


def group(name, replicas=1, **kwargs):
    return {"name": name, "replicas": replicas, "environment": {"kwargs": kwargs}}


SHORT, LONG = group("short", 2, pay=1), group("long", pay=2, steps=5)


def errands(*groups, algorithm="impala", steps=600, actors=(), **spec):
    actors = {"envsPerActor": 4, "groups": list(groups or (SHORT, LONG)), **dict(actors)}
    return job(**small(algorithm, steps, environment=ERRAND, actors=actors, **spec))


def by_group(result, field):
    return {name: getattr(own, field) for name, own in result.groups.items()}


def last_row(folder):
    return runs.ProgressReader(folder).new_rows()[-1]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    return folder, single_process.train(errands(evaluation=EVALUATION), folder)


def test_one_policy_learns_tasks_that_need_opposite_actions(tmp_path):
    groups = [group("short", pay=1, door=0), group("long", pay=2, steps=5, door=1)]
    result = quick.train(tmp_path, ERRAND, actors={"groups": groups}, stop={"envSteps": 20_000})
    assert (result.mean_return, by_group(result, "mean_return")) == (5.5, RETURNS)


def test_each_group_has_its_own_returns_and_each_task_counts_equally(mixed):
    folder, result = mixed
    for field in ("mean_return", "training_return", "evaluation_return"):
        assert (getattr(result, field), by_group(result, field)) == (5.5, RETURNS)
    assert sum(by_group(result, "env_steps").values()) == result.env_steps
    assert sum(by_group(result, "episodes").values()) == result.episodes
    assert [own.info["pay"].mean for own in (result, *result.groups.values())] == [1.5, 1, 2]
    assert json.loads((folder / "result.json").read_text())["groups"]["long"]["meanReturn"] == 10
    assert "group long: 10.0 " in summary(result)


def test_the_progress_file_and_tensorboard_have_each_groups_columns(mixed):
    row = last_row(mixed[0])
    for column in ("mean_return", "evaluation_return"):
        assert {name: row[f"group/{name}/{column}"] for name in RETURNS} == RETURNS
    assert (row["mean_return"], row["group/long/mean_length"], row["info/pay"]) == (5.5, 5, 1.5)
    events = b"".join(path.read_bytes() for path in (mixed[0] / "tensorboard").iterdir())
    assert b"group/long/evaluation_return" in events


def test_a_saved_policy_is_played_on_every_task_or_on_one_groups(mixed):
    run = rljob.Run(mixed[0])
    scores = run.evaluate(3)
    assert (scores["meanReturn"], scores["episodes"], scores["meanLength"]) == (5.5, 6, 3)
    assert {name: own["meanReturn"] for name, own in scores["groups"].items()} == RETURNS
    assert run.evaluate(2, group="long", set={"environment.kwargs.pay": 3})["returns"] == [15, 15]
    with pytest.raises(InputError, match="did you mean long"):
        run.evaluate(group="lung")


def test_what_needs_one_environment_asks_for_a_group(mixed, tmp_path):
    with pytest.raises(InputError, match="one of short, long with actor_group"):
        rljob.make_env(mixed[0])
    assert rljob.make_env(mixed[0], actor_group="long").unwrapped.steps == 5
    with pytest.raises(InputError, match="with --group"):
        record(Saved(mixed[0]), tmp_path / "log", 2, 0, False)
    assert record(Saved(mixed[0]), tmp_path / "log", 2, 0, False, "long") == 10


@pytest.mark.parametrize(
    ("algorithm", "inference"), [("ppo", "local"), ("apex", "local"), ("appo", "central")]
)
def test_rounds_replays_and_central_inference_keep_the_groups_apart(tmp_path, algorithm, inference):
    wanted = errands(algorithm=algorithm, actors={"inference": inference}, evaluation=EVALUATION)
    result = single_process.train(wanted, tmp_path)
    assert by_group(result, "training_return") == by_group(result, "mean_return") == RETURNS


def test_groups_with_one_environment_count_as_one_task(tmp_path):
    result = single_process.train(errands(SHORT, SHORT | {"name": "spot"}, LONG), tmp_path)
    assert (result.mean_return, result.training_return) == (5.5, 5.5)
    assert result.groups["spot"].mean_return == 1


def test_a_target_is_held_against_the_mean_of_the_tasks(tmp_path):
    def reason(target):
        wanted = errands(stop={"envSteps": 3000, "meanReturn": target, "window": 8})
        return single_process.train(wanted, tmp_path / str(target)).reason

    assert (reason(5), reason(6)) == ("TargetReached", "TargetNotReached")


def test_another_actor_evaluates_for_a_group_that_has_none(tmp_path):
    result = single_process.train(
        errands(SHORT, LONG | {"replicas": 0}, evaluation=EVALUATION), tmp_path
    )
    assert by_group(result, "evaluation_return") == by_group(result, "mean_return") == RETURNS
    assert by_group(result, "training_return") == {"short": 1, "long": None}
    assert "never trained on the environment of long" in result.message


def test_an_environment_that_fails_in_a_stand_in_costs_only_the_test(tmp_path):
    wanted = errands(SHORT, group("far", 0, pay=1, breaks=True), evaluation=EVALUATION)
    result = single_process.train(wanted, tmp_path)
    assert (result.reason, result.test_episodes) == ("BudgetSpent", 0)
    assert "no actor of far was connected" in result.message
    assert "the door is stuck" in result.message


def test_a_resumed_run_keeps_each_groups_counts_unless_its_task_has_changed(tmp_path):
    first = single_process.train(errands(evaluation=EVALUATION), tmp_path)
    (tmp_path / "result.json").unlink()
    changed = errands(
        group("new", pay=4), SHORT, group("long", pay=7), steps=1200, evaluation=EVALUATION
    )
    second = single_process.train(changed, tmp_path)
    returns = {"new": 4, "short": 1, "long": 7}
    assert by_group(second, "training_return") == by_group(second, "evaluation_return") == returns
    lost = first.groups["long"].env_steps
    assert sum(by_group(second, "env_steps").values()) == second.env_steps - lost
    assert last_row(tmp_path)["group/new/mean_return"] == 4


@pytest.mark.parametrize(
    ("odd", "reason", "cause"),
    [
        ({"pay": 1, "doors": 3}, "InvalidJob", "short and odd share a policy, but have different"),
        ({"pay": 1, "colour": 3}, "InvalidJob", "the group odd"),
        ({"pay": 1, "breaks": True}, "TrainingError", "Traceback of the group odd"),
    ],
)
def test_a_group_that_cannot_be_trained_on_fails_the_job_by_name(tmp_path, odd, reason, cause):
    result = single_process.train(errands(SHORT, group("odd", **odd)), tmp_path)
    assert (result.reason, cause in result.message) == (reason, True), result.message
