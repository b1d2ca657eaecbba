"""Whatever a user does to a run's folder, the command destroys no result."""

import shutil

import pytest

from rljob import InputError, Policy
from rljob.spec import dump_job
from rljob.storage import runs
from rljob_cli.training import run as command, single_process
from rljob_learner.lifecycle.run import Run
from tests.learner.small import small
from tests.support import job

ENTRIES = [
    *("job.yaml", "result.json", "progress.csv", "tensorboard", "checkpoints"),
    *("policy", "policy/policy.json", "policy/weights.safetensors"),
]
EVALUATED = {"evaluation": {"episodes": 1, "intervalEnvSteps": 100, "maxEpisodeSteps": 20}}


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def empty(path):
    for inner in path.iterdir() if path.is_dir() else ():
        remove(inner)
    path.is_dir() or path.write_bytes(b"")


def move(path):
    path.rename(path.with_name(f"{path.name}.old"))


EACH_ACCIDENT = pytest.mark.parametrize("accident", [remove, empty, move])


def run(folder, steps, resume=False, **spec):
    manifest = folder.with_suffix(".yaml")
    # To trace its steps would take a third of so short a run.
    eager = small("impala", steps, learner={"compile": False})
    manifest.write_text(dump_job(job(**eager | spec)))
    return command.run(manifest, folder, [], resume, single_process=True)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _keep_pytests_signals(monkeypatch):
    monkeypatch.setattr(command, "caught_signals", list)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    single_process.train(job(**small("impala", 300, **EVALUATED)), folder)
    return folder


@EACH_ACCIDENT
@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("steps", [300, 400], ids=["the same budget", "a higher one"])
def test_a_resume_makes_the_folder_whole_or_changes_nothing(
    tmp_path, finished, entry, accident, steps
):
    folder = shutil.copytree(finished, tmp_path / "run")
    before = runs.policy_notes(folder)
    accident(folder / entry)
    if entry == "checkpoints" and steps > 300:
        left = contents(folder)
        with pytest.raises(InputError, match="initFrom"):
            run(folder, steps, resume=True, **EVALUATED)
        assert contents(folder) == left
        return
    assert run(folder, steps, resume=True, **EVALUATED) == 0
    Policy.load(folder / "policy")
    assert runs.job_of(folder).spec.stop.env_steps == steps
    if entry not in ("policy", "policy/weights.safetensors"):
        assert float(runs.policy_notes(folder)["evaluatedReturn"]) >= float(
            before["evaluatedReturn"]
        )


@EACH_ACCIDENT
@pytest.mark.parametrize("entry", [*(e for e in ENTRIES if e != "result.json"), "."])
@pytest.mark.parametrize("when", [250, 400], ids=["midway", "at the last update"])
def test_a_run_goes_on_and_ends_whole(tmp_path, monkeypatch, entry, accident, when):
    folder, done = tmp_path / "run", []

    def with_accident(self, *arguments, train=Run.train):
        def hook(status):
            if status.env_steps >= when and not done:
                self.report()
                self._folder.await_results(lambda: False)
                self._folder.await_checkpoint(float("inf"))
                done.append(accident(folder / entry))

        return train(self, *arguments, hook)

    monkeypatch.setattr(Run, "train", with_accident)
    assert run(folder, 400, **EVALUATED) == 0
    assert done
    Policy.load(folder / "policy")
    runs.job_of(folder)
    assert runs.ProgressReader(folder).new_rows()[-1]["env_steps"] >= 400
    assert any((folder / "checkpoints").glob("*.safetensors"))


def test_a_run_whose_rows_are_moved_after_the_last_is_not_taken_for_one_that_never_began(
    tmp_path, monkeypatch
):
    def train_then_move(job, folder, *rest):
        result = real_train(job, folder, *rest)
        move(folder / "progress.csv")
        return result

    real_train = single_process.train
    monkeypatch.setattr(single_process, "train", train_then_move)
    assert run(tmp_path / "run", 100) == 0
    Policy.load(tmp_path / "run/policy")


def test_a_run_that_never_began_leaves_nothing_but_what_is_not_its_own(tmp_path, monkeypatch):
    def misconfigured(job, folder, *rest):
        (folder / "notes.txt").write_text("mine")
        return real_train(job, folder, *rest)

    real_train = single_process.train
    monkeypatch.setattr(single_process, "train", misconfigured)
    with pytest.raises(InputError, match="capacity"):
        run(tmp_path / "run", 100, algorithm={"apex": {"capacity": 10, "learningStarts": 1}})
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["notes.txt"]
