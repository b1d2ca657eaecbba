import json

import pytest

from rljob import InputError
from rljob.spec import dump_job
from rljob.spec.outcome import Result
from rljob_cli.analysis.compare import compare
from rljob_cli.analysis.intervals import interval
from rljob_cli.run import command
from tests.cli.test_plot import stored
from tests.learner.experiment.support import DIAL, ROUNDS
from tests.support import job


@pytest.mark.parametrize(("count", "t"), [(2, 12.706), (3, 4.303), (10, 2.262), (100_000, 1.960)])
def test_an_interval_has_the_width_of_students_table(count, t):
    values = [count / 2, -count / 2] + [0] * (count - 2)
    error = (count / 2 / (count - 1)) ** 0.5
    assert interval(values) == pytest.approx((-t * error, t * error), rel=3e-4)
    assert interval([1]) is None


def test_seeds_are_grouped_and_only_the_settings_that_differ_are_shown(tmp_path, capsys):
    odd = {"id": "CartPole-v1", "kwargs": {"note": "[bold]"}}
    for seed, achieved in enumerate((10, 20, 30)):
        stored(
            tmp_path / f"a{seed}",
            [f"2,100,{achieved},50"],
            seed=seed,
            code={"configMap": f"c{seed}"},
        )
    stored(tmp_path / "b", ["4,100,25,25"], environment=odd)
    compare([tmp_path], as_json=True)
    best, grouped = json.loads(capsys.readouterr().out)
    assert (best["settings"], best["interval"]) == ({"environment.kwargs.note": "[bold]"}, None)
    assert (grouped["meanReturn"], [run["seed"] for run in grouped["runs"]]) == (20, [0, 1, 2])
    compare([tmp_path], as_json=False, plot=tmp_path / "a.svg")
    _, first, second, *_ = capsys.readouterr().out.splitlines()
    assert "environment.kwargs.note=[bold]" in first
    assert "3 (3 unfinished)" in second
    assert "20.0 ± 24.8" in second
    assert (tmp_path / "a.svg").exists()


def test_a_crashed_run_is_left_out_of_the_mean_and_a_repeated_seed_is_marked(tmp_path, capsys):
    for name, achieved in (("a", 10), ("b", 99)):
        stored(tmp_path / name, [f"2,100,{achieved},50"])
    (tmp_path / "b/result.json").write_text(Result.of_error("boom", False).to_json())
    compare([tmp_path], as_json=False)
    assert "1 crashed, 1 with a repeated seed)" in (said := capsys.readouterr().out)
    assert " 10.0 " in said


def test_a_sweep_here_trains_each_job_past_a_failed_one_and_resumes(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(command, "caught_signals", list)
    (tmp_path / "job.yaml").write_text(dump_job(job(DIAL, **ROUNDS, stop={"envSteps": 20})))

    def swept(resume, levels="1,x,3"):
        sweeps = [f"environment.kwargs.level={levels}", "seed=0,1"]
        return command.run(tmp_path / "job.yaml", tmp_path / "out", [], resume, True, sweeps)

    assert swept(resume=False) == 1
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        f"test-{i}" for i in (0, 1, 4, 5)
    ]
    said = capsys.readouterr().out
    assert said.endswith("4 of 6 succeeded\n")
    assert "3 ± 0" in said
    with pytest.raises(InputError, match="already there"):
        swept(resume=False)
    for levels in ("3,2,1", "1,2,3,4,5,6"):
        with pytest.raises(InputError, match="give the same --sweep"):
            swept(resume=True, levels=levels)
    assert swept(resume=True, levels="1,2,3") == 0
    assert capsys.readouterr().out.count("The run is finished") == 4
