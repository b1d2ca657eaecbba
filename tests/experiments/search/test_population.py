import json
import random
from pathlib import Path

import pytest

import rljob
from rljob.experiments.search.population import breeding
from rljob.experiments.search.ranges import Range, read_ranges
from rljob.experiments.search.search import search
from rljob.experiments.search.strategies import open_strategy
from rljob.experiments.search.strategy import Plan
from rljob.experiments.trials.backend import Backend
from rljob.spec import dump_job, load_job
from rljob.spec.outcome import Metric, Result
from rljob.spec.sections.population import Population
from rljob_learner.training.schedules import value_at
from tests.learner.checkpoints.test_resuming import latest
from tests.learner.small import small
from tests.learner.training.support import DIAL, ROUNDS, rows
from tests.support import job

DECAY = "algorithm.ppo.traceDecay"
STEPS = 1000


class Drifting(Backend):
    """Stands in for training. A step earns more the nearer λ is to the share of the budget."""

    def __init__(self, fails=lambda job: False):
        self.jobs, self.fails, self.most_kept, self.live = [], fails, 0, set()

    def discard(self, name):
        self.live.discard(name)

    def train(self, job, folder, watch, log):
        self.jobs.append(job)
        self.live.add(job.metadata.name)
        if self.fails(job):
            return Result.of_error("Traceback\nFloatingPointError: NaN", invalid_job=False)
        if not watch([]):
            return Result(phase="Suspended", reason="Interrupted", message="")
        start, earned = 0, 0.0
        if parent := job.spec.checkpoint.resume_from:
            start, earned = json.loads(Path(parent, "checkpoints/state").read_text())
        [schedule], end = job.spec.schedules, job.spec.stop.env_steps
        earned -= sum(abs(value_at(schedule, at) - at / STEPS) for at in range(start, end, 10))
        (folder / "checkpoints").mkdir(parents=True)
        (folder / "checkpoints/state").write_text(json.dumps([end, earned]))
        (folder / "job.yaml").write_text(dump_job(job))
        self.most_kept = max(self.most_kept, len(list(folder.parent.glob("*/checkpoints"))))
        tested = {"mean_return": earned - 100 * job.spec.seed, "test_episodes": 9, "env_steps": end}
        tested["metric"] = Metric(name="cost", mean=-earned, minimize=True)
        return Result(phase="Succeeded", reason="BudgetSpent", message="", **tested)


def plan_of(trials=4, rounds=4, parallel=1, seeds=0, searches=((DECAY, "uniform:0:1"),), **spec):
    own = {"environment": DIAL, "stop": {"envSteps": STEPS, "meanReturn": 5}}
    base = job(**ROUNDS | own | spec)
    population = Population(rounds=rounds)
    return Plan(base, read_ranges(base, searches), trials, parallel, seeds, population)


def searched(folder, backend=None, signals=None, **plan):
    lines, signals = [], [] if signals is None else signals
    return search(plan_of(**plan), folder, backend or Drifting(), signals, lines.append), lines


def test_it_follows_a_setting_that_drifts_and_reports_a_schedule_that_repeats_it(tmp_path):
    found, lines = searched(tmp_path, backend := Drifting(), trials=8, rounds=10, seeds=1)
    assert found.score > -20, "the best constant earns -25"
    assert (found.run, found.mean_return) == (tmp_path / "winner", found.score - 100)
    assert found.fresh_scores == pytest.approx([found.score - 100])
    [schedule] = (best := load_job(tmp_path / "best.yaml")).spec.schedules
    assert schedule.points == list(map(list, found.schedule[DECAY]))
    assert schedule.points[-1][1] == found.settings[DECAY] > schedule.points[0][1]
    assert (best.spec.stop.mean_return, best.spec.stop.total_env_steps) == (5, None)
    assert f"  {DECAY}: {schedule.points[0][1]} from 0; " in "\n".join(lines)
    assert found.env_steps == 9 * STEPS
    assert backend.jobs[0].spec.schedules[0].points == [[0, 0.95]]
    assert backend.most_kept <= 8 + 3
    assert len(backend.live) == len(list(tmp_path.glob("*/checkpoints"))) == 3
    assert len(list(tmp_path.glob("*/job.yaml"))) == 8 + 2


def test_neither_interruptions_nor_the_order_of_trials_change_what_it_finds(tmp_path):
    expected, _ = searched(tmp_path / "whole")
    found, signals, count = None, [], iter(range(1000))
    backend = Drifting(lambda job: signals.extend([2] * (next(count) % 5 == 3)))
    while found is None:
        signals.clear()
        found, lines = searched(tmp_path / "cut", backend, signals, parallel=3)
    assert lines[0].startswith("Carrying on after")
    assert (found.schedule, found.mean_return) == (expected.schedule, expected.mean_return)
    assert found.env_steps == expected.env_steps == 4 * STEPS


def test_opening_it_writes_nothing_and_gives_the_same_proposals_again(tmp_path):
    asked = open_strategy(plan_of(), tmp_path).ask()
    before = (tmp_path / "population.json").stat()
    assert open_strategy(plan_of(), tmp_path).unfinished == [asked]
    assert (tmp_path / "population.json").stat().st_ino == before.st_ino


def test_a_metric_that_is_minimized_ranks_the_trials(tmp_path):
    costed = {"environment": DIAL | {"infoMetrics": ["cost"]}}
    evaluation = {"metric": "cost", "minimize": True}
    by_cost, _ = searched(tmp_path / "cost", **costed, evaluation=evaluation)
    by_return, _ = searched(tmp_path / "return")
    assert (by_cost.schedule, by_cost.score) == (by_return.schedule, -by_return.score)


def test_a_trial_that_fails_restarts_from_another(tmp_path):
    found, lines = searched(tmp_path, Drifting(lambda job: job.metadata.name.endswith("-2-r2")))
    assert any(line.startswith("Round 2: trial 2") and "NaN" in line for line in lines)
    assert any(line.startswith("Round 3: trial 2, from trial") for line in lines)
    assert found.mean_return is not None


@pytest.mark.parametrize("failing", ["r1", "r3", "winner"])
def test_a_round_that_fails_as_a_whole_is_tried_again_and_costs_no_other(tmp_path, failing):
    expected, _ = searched(tmp_path / "whole")
    backend = Drifting(lambda job: job.metadata.name.endswith(failing))
    for _ in range(2):
        with pytest.raises(rljob.TrainingError, match="FloatingPointError"):
            searched(tmp_path / "cut", backend)
    found, _ = searched(tmp_path / "cut", mended := Drifting())
    assert mended.jobs[0].metadata.name.endswith(failing)
    assert found.schedule == expected.schedule


def test_it_carries_on_only_with_the_same_search_and_a_whole_record(tmp_path):
    searched(tmp_path, rounds=2)
    assert len(searched(tmp_path, rounds=2, seeds=2)[0].fresh_runs) == 2
    for other, words in [({"trials": 5, "rounds": 2}, "trials"), ({"rounds": 3}, "rounds")]:
        with pytest.raises(rljob.InputError, match=f"another number of {words}"):
            searched(tmp_path, **other)
    with pytest.raises(rljob.InputError, match="no search of this kind"):
        search(plan_of()._replace(population=None), tmp_path, Drifting(), [], print)
    (tmp_path / "population.json").write_text("{")
    with pytest.raises(rljob.InputError, match=r"population\.json is damaged"):
        searched(tmp_path, rounds=2)


def schedule(*points):
    return {"schedules": [{"target": "environment.level", "points": list(points)}]}


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ({"searches": [("model.hiddenSizes", "[4],[8]")]}, "cannot change during a run; of ppo's"),
        ({"searches": [("algorithm.ppo.batchSize", "8,16")]}, "cannot change during a run"),
        ({"searches": [("environment.kwargs.level", "1,2")]}, "a schedule of one point"),
        ({"searches": [("algorithm.ppo.targetKl", "null,0.1")]}, "only a number"),
        (
            {"searches": [("schedules[0].points[0][1]", "1,2")], **schedule([0, 1], [9, 2])},
            "only one point",
        ),
        ({"constraints": [{"metric": "a", "max": 1}]}, "break constraints"),
        ({"trials": 1}, "at least 2 trials"),
        ({"trials": 2000}, "must not be above 4,096"),
        ({"rounds": 100}, "a round would have 10 env steps"),
        ({"stop": {"seconds": 9}}, "its only budget"),
        ({"checkpoint": {"resumeFrom": "a"}}, "use checkpoint.initFrom"),
    ],
)
def test_what_a_population_cannot_do_is_refused_before_anything_is_made(tmp_path, plan, words):
    with pytest.raises(rljob.InputError, match=words):
        searched(tmp_path / "out", **plan)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("own", "value"),
    [
        (Range("log", [1e-5, 1e-2]), "0.01"),
        (Range("uniform", [0.0, 1.0]), "0.0"),
        (Range("int", [1, 3]), "3"),
        (Range("choice", ["0.5", "2", "0.1"]), "0.1"),
    ],
)
def test_a_changed_value_differs_and_stays_in_its_range_even_from_its_end(own, value):
    generator = random.Random(0)
    changed = {breeding.perturbed({"a": value}, {"a": own}, generator)["a"] for _ in range(200)}
    assert value not in changed
    assert len(changed) > 1
    assert all(map(own.holds, changed))


def test_only_the_weaker_half_restarts_with_any_that_failed_and_only_from_the_strongest():
    origins = breeding.parents([5, 1, None, 7, 3, 0, 4, 2], random.Random(0))
    assert [i for i, origin in enumerate(origins) if origin != i] == [1, 2, 5, 7]
    assert {origins[i] for i in (1, 2, 5, 7)} <= {0, 3}


def tuned(folder, spec, **search):
    own = {"trials": 2, "population": True, "rounds": 2, "seeds": 0, "single_process": True}
    spec |= {"learner": {"compile": False}}
    return rljob.tune(spec, out=folder, quiet=True, **own | search)


def test_an_attribute_changes_in_training_while_the_optimiser_and_the_counters_go_on(tmp_path):
    spec = {"environment": DIAL, "stop": {"envSteps": 160, "window": 4}} | ROUNDS | schedule([0, 1])
    found = tuned(tmp_path, spec, search={"schedules[0].points[0][1]": "int:1:50"})
    record = json.loads((tmp_path / "population.json").read_text())
    for trial, run in enumerate(record["rounds"][1]):
        folder, [level] = tmp_path / f"trial-{trial:03}-round-02", run["point"].values()
        assert (rows(folder)[-1]["env_steps"], rows(folder)[-1]["mean_return"]) == (160, int(level))
    assert len({run["parent"] for run in record["rounds"][1]}) == 1
    training = latest(found.run)["training"]
    [moments, *_] = training["policies"]["default"]["optimizer"]["moments"].values()
    assert training["updates"] == moments["step"] == rljob.Run(found.run).result.updates > 0
    assert found.mean_return == 100, "a test plays the task itself"


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "setting"), [("sac", "temperature"), ("dqn", "epsilon")])
def test_a_changed_setting_replaces_what_the_checkpoint_holds(tmp_path, algorithm, setting):
    path = f"algorithm.{algorithm}.{setting}"
    spec = small(algorithm, 400, evaluation={"episodes": 2, "maxEpisodeSteps": 20})
    spec["environment"] = {"id": spec["environment"]}
    found = tuned(tmp_path, spec, search={path: "uniform:0.3:0.9"})
    record = json.loads((tmp_path / "population.json").read_text())
    for trial, run in enumerate(record["rounds"][1]):
        last = rows(tmp_path / f"trial-{trial:03}-round-02")[-1]
        assert last[setting] == pytest.approx(float(run["point"][path]))
        assert last["replay_steps"] >= 390
    assert found.mean_return == rljob.Run(found.run).result.mean_return != found.score
