import csv

import numpy as np
import pytest

import rljob
from rljob.experiments.analysis import statistics
from rljob.spec.outcome import Metric
from rljob_cli import analysis as command
from tests.experiments.analysis.test_compare import ended

SCORES = {
    ("ppo", "CartPole-v1"): [400, 450, 500, 500],
    ("ppo", "Acrobot-v1"): [-100, -90, -80, -120],
    ("dqn", "CartPole-v1"): [100, 300, 450, 200],
    ("dqn", "Acrobot-v1"): [-500, -85, -300, -200],
}


@pytest.fixture
def study(tmp_path):
    for (algorithm, task), scores in SCORES.items():
        # A budget that differs only between tasks makes no other method.
        spec = {"algorithm": {algorithm: {}}, "environment": task, "stop": {"envSteps": len(task)}}
        for seed, score in enumerate(scores):
            ended(tmp_path / f"{algorithm}-{task}-{seed}", score, seed=seed, **spec)
    return tmp_path


@pytest.mark.parametrize(("seeds", "tasks"), [(1, 1), (3, 1), (5, 3), (10, 7)])
def test_the_interquartile_mean_leaves_out_a_quarter_at_each_end(seeds, tasks):
    scores = np.random.default_rng(seeds).normal(size=(tasks, seeds))
    cut, ordered = scores.size // 4, np.sort(scores.ravel())
    wanted = ordered[cut : scores.size - cut].mean()
    assert statistics.interquartile_mean(list(scores)) == pytest.approx(wanted)


def test_a_task_with_more_seeds_counts_no_more():
    assert statistics.interquartile_mean([np.zeros(2), np.ones(10)]) == pytest.approx(0.5)


def test_an_improvement_counts_pairs_within_each_task_and_a_tie_as_half():
    scores, others = [np.array([1, 3]), np.array([9])], [np.array([1, 2]), np.array([10, 11])]
    assert statistics.probability_of_improvement(scores, others) == (2.5 / 4 + 0) / 2


def test_a_bootstrap_of_the_mean_is_as_wide_as_its_standard_error_says():
    scores = [np.random.default_rng(task).normal(50 * task, 1, 40) for task in range(3)]
    low, high = statistics.bootstrapped(statistics.mean, scores).interval
    error = np.sqrt(sum(each.var() / 40 for each in scores)) / 3
    assert (high - low) / 2 == pytest.approx(1.96 * error, rel=0.05)
    assert statistics.bootstrapped(statistics.mean, [scores[0], scores[1][:1]]).interval is None


def test_methods_are_ranked_over_tasks_by_scores_within_their_ranges(study, capsys):
    command.compare([study], out=study / "a.csv", ranges=["CartPole-v1=0:500", "Acrobot-v1=-500:0"])
    rows = {(r["method"], r["figure"]): r for r in csv.DictReader((study / "a.csv").open())}
    assert float(rows["ppo", "Acrobot-v1"]["value"]) == -97.5
    assert float(rows["ppo", "IQM"]["value"]) == pytest.approx(np.mean([0.8, 0.82, 0.84, 0.9]))
    assert float(rows["dqn", "P(the first is better)"]["value"]) == (14.5 / 16 + 13 / 16) / 2
    assert "bootstrap" in capsys.readouterr().out


def test_a_task_that_one_method_lacks_is_left_out_and_named(study, capsys):
    ended(study / "more", 1, algorithm={"ppo": {}}, environment="Pendulum-v1")
    best = {each["method"]["name"]: each["method"] for each in rljob.compare(study)}["ppo"]
    assert 0.5 < best["improvements"]["dqn"]["interval"][0] < best["improvements"]["dqn"]["mean"]
    assert "Pendulum-v1 is left out" in capsys.readouterr().out


def test_the_least_cost_is_the_best_and_the_likelier_to_be_better(tmp_path):
    for width, costs in ((1, [5, 6]), (2, [1, 2])):
        for seed, cost in enumerate(costs):
            metric, model = Metric(name="cost", mean=cost, minimize=True), {"hiddenSizes": [width]}
            ended(tmp_path / f"{width}-{seed}", cost, metric, seed=seed, model=model)
    best = rljob.compare(tmp_path)[0]["method"]
    assert (best["name"], best["iqm"]["mean"]) == ("impala model.hiddenSizes=[2]", 1.5)
    assert [each["mean"] for each in best["improvements"].values()] == [1]


def test_a_users_text_stays_text_in_each_table(tmp_path):
    for seed in (0, 1):
        ended(tmp_path / str(seed), -seed - 1, seed=seed, environment="=a_b|c%$")
    for suffix in ("csv", "md", "tex"):
        rljob.compare(tmp_path, out=tmp_path / f"a.{suffix}")
    assert "impala,'=a_b|c%$,-1.5," in (tmp_path / "a.csv").read_text()
    assert r"| Method | =a\_b\|c%\$ | IQM |" in (tmp_path / "a.md").read_text()
    latex = (tmp_path / "a.tex").read_text()
    assert r"Method & =a\_b\textbar{}c\%\$ & IQM \\" in latex
    assert r"impala & $-$1.5 ($-$2 to $-$1) &" in latex


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ranges": ["Cartpole=0:1"]}, "the tasks are Acrobot-v1; CartPole-v1"),
        ({"ranges": ["CartPole-v1=1:1"]}, "two different scores"),
        ({"ranges": ["CartPole-v1"]}, "two different scores"),
        ({"out": "a.xlsx"}, "must end in .csv, .md, .tex"),
    ],
)
def test_bad_options_name_their_cause(study, options, words):
    with pytest.raises(rljob.InputError, match=words):
        command.compare([study], **options)
