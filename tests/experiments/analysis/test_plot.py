import pytest

from rljob import InputError, plot
from rljob.spec import dump_job
from rljob_cli import analysis as command
from tests.support import job


def stored(folder, rows, **spec):
    folder.mkdir(parents=True)
    (folder / "job.yaml").write_text(dump_job(job(**spec)))
    lines = ["seconds,env_steps,mean_return,env_steps_per_second", "0,0,,0", *rows]
    (folder / "progress.csv").write_text("".join(f"{line}\n" for line in lines))
    return folder


def test_seeds_become_a_band_and_other_differences_become_labels(tmp_path):
    stored(tmp_path / "a", ["1,100,10,100", "2,200,30,100"], seed=0)
    stored(tmp_path / "b", ["1,100,20,100", "3,300,60,100"], seed=1)
    odd = {"id": "CartPole-v1", "kwargs": {"note": r"$\nonsense$"}}
    stored(tmp_path / "c", ["1,100,5,100", "2,1", "\0" * 200_001 + "7,1,1,1"], environment=odd)
    figure = plot(tmp_path, tmp_path / "a")

    labels = [text.get_text() for text in figure.legends[0].texts]
    assert labels == ["test (2 runs)", r"test, environment.kwargs.note=$\nonsense$"]
    by_steps, by_time, throughput = figure.axes
    mean = dict(by_steps.lines[0].get_xydata().tolist())
    assert (mean[100], mean[200], mean[300]) == (15, 35, 60)
    band = by_steps.collections[0].get_paths()[0].vertices
    assert set(band[band[:, 0] == 200, 1]) == {30, 40}
    assert (by_time.lines[0].get_xdata()[-1], throughput.lines[0].get_ydata()[-1]) == (3, 100)

    command.plot([tmp_path], tmp_path / "curves.png")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_mean_of_runs_that_end_together_ends_with_all_of_them(tmp_path):
    stored(tmp_path / "a", ["1,100,0,100", "2,4000,10,100"], seed=0)
    stored(tmp_path / "b", ["1,100,0,100", "2,4001,20,100"], seed=1)
    line = plot(tmp_path).axes[0].lines[0]
    assert line.get_ydata()[-1] == pytest.approx(15, abs=0.01)


def test_runs_of_one_row_each_show_as_dots(tmp_path):
    for seed in (1, 2):
        stored(tmp_path / str(seed), [f"1,{seed}00,{seed}0,100"], seed=seed)
    line = plot(tmp_path).axes[0].lines[0]
    assert (line.get_marker(), line.get_ydata().compressed().tolist()) == ("o", [10, 20])


def test_bad_input_names_its_cause(tmp_path):
    run, empty = stored(tmp_path / "run", []), stored(tmp_path / "empty", [])
    (empty / "progress.csv").write_text("")
    for folders, out, words in [
        ([tmp_path / "none"], "a.png", "not a run's folder"),
        ([run], "a.doc", "must end in"),
        ([run], "none/a.png", "cannot write"),
        ([empty], "a.png", "has no rows"),
    ]:
        with pytest.raises(InputError, match=words):
            command.plot(folders, tmp_path / out)


def test_any_column_is_drawn_smoothed_and_labelled_with_the_interval_of_its_mean(tmp_path):
    for seed in range(3):
        rows = [f"{n},{n},0,{10 * seed + n + 50 * (-1) ** n}" for n in range(1, 1000)]
        stored(tmp_path / str(seed), rows, seed=seed)
    options = {"labels": ["_$ours$"], "smooth": 0.2, "band": "interval", "x": "seconds"}
    figure = plot(tmp_path, metrics=["env_steps_per_second"], **options)
    [axes] = figure.axes
    assert [text.get_text() for text in figure.legends[0].texts] == ["_$ours$"]
    x, mean = axes.lines[0].get_xydata()[100:-100].T
    assert mean == pytest.approx(x + 10, abs=1)
    band = axes.collections[0].get_paths()[0].vertices
    low, high = sorted(band[band[:, 0] == x[0], 1])
    assert (high - low) / 2 == pytest.approx(4.303 * 10 / 3**0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metrics": ["mean_retrun"]}, "did you mean mean_return"),
        ({"labels": ["a", "b"]}, "each of the 1 curves"),
        ({"smooth": 10}, "from 0 to 1"),
    ],
)
def test_bad_options_name_their_cause(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        plot(stored(tmp_path / "run", ["1,1,1,1"]), **options)
