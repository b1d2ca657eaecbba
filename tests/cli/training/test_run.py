"""`rljob run` as a user runs it, with real processes."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from rljob import Policy
from rljob.spec import dump_job
from rljob.storage.folders import Folder
from rljob.storage.runs import ProgressReader
from rljob_learner.storage.checkpoint_files import CheckpointFiles
from tests.support import job

ROOT = Path(__file__).parents[3]
RLJOB = str(Path(sys.executable).with_name("rljob"))
SMALL = {
    "algorithm": {"impala": {"unrollLength": 8, "batchSize": 32}},
    "actors": {"envsPerActor": 4},
}


@pytest.fixture
def start(tmp_path):
    started = []

    def launch(the_job, *arguments, **options):
        (tmp_path / "job.yaml").write_text(dump_job(the_job))
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        env = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm"}
        command = [RLJOB, "run", "job.yaml", *arguments]
        started.append(subprocess.Popen(command, cwd=tmp_path, env=env, **options))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()


def finish(process):
    out, err = process.communicate(timeout=120)
    return process.returncode, out, err


def seconds_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def faulty(fault, after=50):
    environment = {"factory": "tests.simulators:Faulty", "kwargs": {"fault": fault, "after": after}}
    return job(environment, **SMALL, stop={"seconds": 100})


def children_once_training(process):
    assert "steps/s" in process.stdout.readline()
    return psutil.Process(process.pid).children(recursive=True)


def all_gone(children, seconds):
    deadline = time.monotonic() + seconds
    while True:
        states = [child.as_dict(["status"]) for child in children if child.is_running()]
        if all(state["status"] == psutil.STATUS_ZOMBIE for state in states):
            return True
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)


def test_a_run_prints_plain_lines_says_where_the_policy_is_and_is_never_overwritten(
    start, tmp_path
):
    the_job = job(stop={"seconds": 2}, evaluation={"episodes": 2, "intervalEnvSteps": 2000})
    before = seconds_of_children()
    status, out, err = finish(start(the_job, "--set", "actors.replicas=2"))
    counted = seconds_of_children() - before
    assert (status, err) == (0, "")
    assert "\x1b" not in out
    assert all(word in out.splitlines()[0] for word in ("steps/s", "updates/s", "return", "left"))
    assert out.splitlines()[-2] == "The policy is in runs/test/policy"
    assert "the saved policy earns a mean return of" in out.splitlines()[-1]

    result = (tmp_path / "runs/test/result.json").read_text()
    cost = json.loads(result)["cost"]
    # The kernel also counts the command itself, and each process's exit.
    assert counted / 2 < cost["cpuHours"] * (1 - cost["cpuIdleShare"]) * 3600 < counted * 1.1
    status, _, err = finish(start(the_job))
    advice = "choose another with --out, or carry it on with --resume"
    assert (status, err) == (2, f"error: runs/test is already there: {advice}\n")
    assert (tmp_path / "runs/test/result.json").read_text() == result


def test_ctrl_c_on_a_terminal_keeps_the_policy_and_leaves_no_process(start, tmp_path):
    screen, terminal = pty.openpty()
    process = start(job(stop={"seconds": 100}), stdout=terminal, start_new_session=True)
    os.close(terminal)
    shown = b""
    while b"steps/s" not in shown or not trained(tmp_path / "runs/test"):
        shown += os.read(screen, 4096)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    status, _, err = finish(process)
    os.close(screen)
    assert (status, err) == (130, "")
    assert b"\x1b[" in shown
    assert len(children) == 2
    assert all_gone(children, 0)
    assert json.loads((tmp_path / "runs/test/result.json").read_text())["reason"] == "Interrupted"
    assert Policy.load(tmp_path / "runs/test/policy").act([0, 0, 0, 0]) in (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--single-process",)])
def test_a_run_whose_reader_has_gone_stops_as_for_ctrl_c(start, tmp_path, flags):
    process = start(job(stop={"seconds": 100}), *flags)
    process.stdout.close()
    assert (process.stderr.read(), bool(process.wait())) == ("", True)
    assert json.loads((tmp_path / "runs/test/result.json").read_text())["reason"] == "Interrupted"


def trained(folder):
    return len((folder / "progress.csv").read_text().splitlines()) > 2


@pytest.mark.parametrize(("fault", "after"), [("hang", 50), ("spawn", 10**9)])
def test_a_killed_parent_leaves_no_process_whatever_the_simulator_does(
    start, tmp_path, fault, after
):
    process = start(faulty(fault, after))
    children = children_once_training(process)
    process.kill()
    assert all_gone(children, 15)
    assert (tmp_path / "runs/test/policy/weights.safetensors").exists()


def test_an_unknown_environment_gets_one_line_and_leaves_no_folder(start, tmp_path):
    status, out, err = finish(start(job("CartPol-v1")))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "did you mean CartPole-v1?" in err
    assert not (tmp_path / "runs").exists()


def test_a_misspelled_field_gets_one_line_and_leaves_no_folder(start, tmp_path):
    status, _, err = finish(start(job(), "--set", "stop.envStep=5"))
    assert (status, err.count("\n")) == (2, 1)
    assert "envSteps" in err
    assert not (tmp_path / "runs").exists()


def test_a_simulator_that_always_raises_fails_the_run_with_its_own_traceback(start):
    status, _, err = finish(start(faulty("raise", after=2)))
    assert status == 1
    assert err.count("simulators.py") == 1
    assert "ZeroDivisionError: the simulator's own trouble" in err
    assert "collector.py" not in err


@pytest.mark.slow
def test_a_simulator_that_always_crashes_fails_the_run_with_its_stack(start):
    status, _, err = finish(start(faulty("segfault", after=2)))
    assert status == 1
    assert "an actor was killed by SIGSEGV, 3 times with no step arriving" in err
    assert 'simulators.py", line' in err.rpartition("Failed:")[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "notice"),
    [
        ("raise", "ZeroDivisionError: the simulator's own trouble"),
        ("spin", "An actor hung for actors.stepTimeoutSeconds, and starts again"),
        ("freeze", "An actor hung for actors.stepTimeoutSeconds, and starts again"),
    ],
)
def test_a_simulator_that_fails_now_and_then_costs_only_its_actor(start, fault, notice):
    options = ("--set=stop={envSteps: 450}", "--set=actors.stepTimeoutSeconds=1.5")
    status, out, err = finish(start(faulty(fault, after=85), *options))
    assert (status, "Succeeded" in out) == (0, True)
    assert notice in err


@pytest.mark.slow
def test_an_interrupted_run_resumes_and_a_finished_one_takes_a_higher_budget(start, tmp_path):
    def result():
        return json.loads((tmp_path / "runs/test/result.json").read_text())

    process = start(job(**SMALL, stop={"seconds": 100}))
    children_once_training(process)
    status, _, err = finish(start(job(), "--resume"))
    assert (status, err) == (2, "error: runs/test is in use by another rljob run\n")
    process.terminate()
    assert "add --resume" in finish(process)[1]
    steps = result()["envSteps"]

    for more in (100, 200):
        longer = job(**SMALL, stop={"envSteps": steps + more})
        assert finish(start(longer, "--resume", "--single-process"))[0] == 0
        assert 0 <= result()["envSteps"] - steps - more < 32
    finished = result()
    status, out, _ = finish(start(longer, "--resume"))
    assert (status, "The run is finished" in out) == (0, True)

    changes = ("--set=stop.envSteps=1e9", "--set=model.hiddenSizes=[8]", "--single-process")
    status, _, err = finish(start(longer, "--resume", *changes))
    assert (status, err.count("\n"), result()) == (2, 1, finished)
    assert "policies.default.model.hiddenSizes is [64, 64] there and [8] here" in err
    assert "The run is finished" in finish(start(longer, "--resume"))[1]


@pytest.mark.slow
def test_two_learners_lose_no_update_with_either_and_report_one_actors_nan(start, tmp_path):
    def saved():
        return CheckpointFiles(Folder(tmp_path / "runs/test/checkpoints")).latest()["training"][
            "updates"
        ]

    pair = ("--set=learner.replicas=2", "--set=actors.replicas=2")
    environment = {
        "factory": "tests.simulators:Cursed",
        "kwargs": {"curse": str(tmp_path / "curse")},
    }
    the_job = job(environment, **SMALL, stop={"seconds": 100})
    process = start(the_job, *pair)
    [leader] = [child for child in children_once_training(process) if "--rank=0" in child.cmdline()]
    leader.kill()
    status, _, err = finish(process)
    assert (status, "a learner was killed by SIGKILL" in err) == (1, True)
    reported = json.loads((tmp_path / "runs/test/result.json").read_text())["updates"]
    assert saved() >= reported > 0

    process = start(the_job, "--resume", *pair)
    rows, updates = ProgressReader(tmp_path / "runs/test"), reported
    while updates <= reported and process.poll() is None:
        time.sleep(0.1)
        updates = max([updates, *(row["updates"] for row in rows.new_rows())])
    (tmp_path / "curse").touch()
    status, _, err = finish(process)
    assert (status, "reward" in err.rpartition("Failed:")[2]) == (1, True)
    assert saved() >= updates > reported


@pytest.mark.slow
def test_a_breakpoint_names_the_way_to_debug_and_an_actors_warning_is_kept(start, tmp_path):
    status, _, err = finish(
        start(job({"factory": "tests.simulators:Debugged"}, **SMALL, stop={"seconds": 100}))
    )
    assert (status != 0, "--single-process" in err) == (True, True)
    assert "an actor: UserWarning: about to stop" in (tmp_path / "runs/test/log.txt").read_text()
    [began] = json.loads((tmp_path / "runs/test/provenance.json").read_text())["starts"]
    assert "tests.simulators" in began["actors"][0]["code"]


def test_there_is_nothing_to_resume_in_a_folder_without_a_checkpoint(start, tmp_path):
    status, _, err = finish(start(job(), "--resume"))
    assert (status, "is no run with a checkpoint" in err) == (2, True)
    assert not (tmp_path / "runs").exists()


def test_a_breakpoint_works_in_a_single_process(start, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import gymnasium\n"
        "stops = [1]\n"
        "def make():\n"
        "    if stops and stops.pop():\n"
        "        breakpoint()\n"
        "    return gymnasium.make('CartPole-v1')\n"
    )
    process = start(job({"factory": "mine:make"}), "--single-process", stdin=subprocess.PIPE)
    out, _ = process.communicate("p 6 * 7\nc\n", timeout=120)
    assert process.returncode == 0
    assert "(Pdb) 42" in out


def test_help_validate_and_the_operator_do_not_import_torch():
    code = (
        "import sys, rljob, rljob.spec, rljob_cli.main\n"
        "import rljob_cli.training.run, rljob_operator.__main__\n"
        "print(sorted({'torch', 'numpy', 'gymnasium'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.slow
def test_central_inference_learns_cartpole_though_an_actor_is_killed(start):
    actors = {"inference": "central", "replicas": 2}
    process = start(job(actors=actors, stop={"meanReturn": 475, "envSteps": 1_000_000}))
    children = children_once_training(process)
    next(child for child in children if "rljob_actor" in child.cmdline()).kill()
    status, out, _ = finish(process)
    assert (status, "Succeeded" in out) == (0, True)


@pytest.mark.slow
def test_a_long_or_odd_temporary_folder_does_no_harm(start, tmp_path, monkeypatch):
    (folder := tmp_path / ("a,b %?" * 20)).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    status, _, err = finish(start(job(**SMALL, stop={"envSteps": 100})))
    assert status == 0, err


CYCLES = """
import functools, gc, weakref
from pathlib import Path
import gymnasium, rljob

class Cycle:
    pass

@functools.cache
def leave_an_old_cycle(name):
    cycle = Cycle()
    cycle.itself = cycle
    weakref.finalize(cycle, Path(name).touch)
    gc.collect()

def make():
    leave_an_old_cycle("actor")
    return gymnasium.make("CartPole-v1")

class AwaitBoth(rljob.Callback):
    def __init__(self):
        leave_an_old_cycle("learner")

    def after_report(self, training, progress):
        if Path("actor").exists() and Path("learner").exists():
            training.stop("both were freed")
"""


@pytest.mark.slow
def test_both_programs_free_the_cycles_of_a_users_code(start, tmp_path):
    (tmp_path / "cycles.py").write_text(CYCLES)
    more = {"callbacks": [{"name": "cycles:AwaitBoth"}], "stop": {"seconds": 40}}
    the_job = job({"factory": "cycles:make"}, **SMALL | {"actors": {"envsPerActor": 1}}, **more)
    assert "both were freed" in finish(start(the_job))[1]
