"""`rljob submit`, `watch`, `logs` and `pull`, as a user who has only the role `edit`."""

import functools
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.cli.cluster.support import invoke
from tests.e2e.cluster import (
    OPERATOR_IMAGE,
    ROOT,
    fake_job,
    manifest,
    run,
    until,
)

BIN = Path(sys.executable).parent
FAKES = ROOT / "tests/e2e/fakes"
WINS, LOSES = [0, "Succeeded", "BudgetSpent"], [3, "Failed", "TargetNotReached"]
ECHO = manifest(
    "echo",
    environment={"id": "tasks:Echo-v0"},
    algorithm={"impala": {"learningRate": 5e-3}},
    stop={"meanReturn": 9, "envSteps": 300_000},
)
# Python runs this as a fake pod starts, which gives the fake pod a log and a run folder.
CHATTER = """
import os, pathlib, sys
print("hello from", os.urandom(4).hex(), flush=True)
for word in sys.orig_argv:
    if word.startswith("--out=/"):
        folder = pathlib.Path(word.removeprefix("--out="))
        (folder / "policy").mkdir(parents=True, exist_ok=True)
        (folder / "policy/weights").write_bytes(bytes(range(256)) * 20_000)
        (folder / "job.yaml").write_text("so far")
"""


def sign_in(namespace, role, folder):
    """A kubeconfig for a new account that has one of Kubernetes' own roles in the namespace."""
    namespace.kubectl("create", "serviceaccount", role)
    account = f"--serviceaccount={namespace.name}:{role}"
    namespace.kubectl("create", "rolebinding", role, f"--clusterrole={role}", account)
    config = json.loads(run("kubectl", "config", "view", "--minify", "--flatten", "-o", "json"))
    config["users"][0]["user"] = {"token": namespace.kubectl("create", "token", role).strip()}
    config["contexts"][0]["context"]["namespace"] = namespace.name
    (folder / role).write_text(json.dumps(config))
    return folder / role


def written(job):
    Path("job.yaml").write_text(json.dumps(job))
    return "job.yaml"


def readers(namespace):
    selector = "--selector=app.kubernetes.io/name=rljob-pull"
    return namespace.get("jobs,pods", selector)["items"]


@pytest.fixture(autouse=True)
def _laptop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TERM", "xterm")


@pytest.fixture
def config(namespace, tmp_path):
    return sign_in(namespace, "edit", tmp_path)


@pytest.fixture
def rljob(capsys, config):
    return lambda *words: invoke(capsys, *words, "--kubeconfig", config)


@pytest.fixture
def start(config):
    started = []

    def launch(*words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        env = {**os.environ, "KUBECONFIG": str(config)}
        # A shell's background job, which this suite may be, passes on that it ignores Ctrl-C.
        command = ["env", "--default-signal=INT", "kubectl", "rljob", *words]
        started.append(subprocess.Popen(command, env=env, **options))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()


def test_a_users_environment_goes_to_the_cluster_and_its_policy_comes_back(namespace, rljob, start):
    Path("project/src").mkdir(parents=True)
    shutil.copy(ROOT / "tests/e2e/code/tasks.py", "project/src")
    Path("project/more-than-a-config-map-holds").write_bytes(os.urandom(2**21))
    Path("project/.env").write_text("KEY=made-up")
    assert rljob("submit", written(ECHO), "--code", "project").status == 0
    shutil.rmtree("project")
    watch = start("watch", "echo")
    out, err = watch.communicate(timeout=180)
    assert watch.returncode == 0, out + err
    assert "\x1b" not in out
    ending = r"Succeeded: .*\n[\d,]+ steps.*\n.*rljob pull echo\n.*the saved policy earns.*\n$"
    assert re.search(ending, out), out
    assert "Succeeded" in rljob("logs", "echo", "--tail", "1").out

    pulled = rljob("pull", "echo")
    assert pulled.status == 0, pulled.err
    names = sorted(path.name for path in Path("runs/echo").glob("[!p]*"))
    assert names == ["code.json", "code.zip", "job.yaml", "log.txt", "result.json", "snapshots"]
    with zipfile.ZipFile("runs/echo/code.zip") as kept:
        assert kept.namelist() == ["more-than-a-config-map-holds", "src/tasks.py"]
    assert json.loads(run("rljob", "eval", "runs/echo", "--json"))["meanReturn"] >= 9

    namespace.kubectl("delete", "rljob", "echo")
    assert rljob("pull", "echo", "--out", "later").status == 0
    run("diff", "--recursive", "runs/echo", "later")
    until(lambda: namespace.children("echo") == ["persistentvolumeclaim/echo-runs"])
    until(lambda: namespace.get("rljobs,jobs,pods")["items"] == [])


def test_a_running_job_is_followed_across_pods_and_pulled_but_never_changed(
    namespace, rljob, start
):
    Path("sitecustomize.py").write_text(CHATTER)
    submit = ("submit", written(fake_job("walk", storage={})), "--code", FAKES, "--code", ".")
    assert rljob(*submit).status == 0
    screen, terminal = pty.openpty()
    watch, logs = start("watch", "walk", stdout=terminal), start("logs", "walk")
    os.close(terminal)
    greetings = {logs.stdout.readline()}
    shown = b""
    while b"steps/s" not in shown:
        shown += os.read(screen, 4096)
    assert "walk: impala on Fake-v0" in shown.decode(errors="ignore")
    assert "━".encode() in shown
    watch.send_signal(signal.SIGINT)
    assert watch.wait(30) == 130

    code = namespace.get("configmaps")
    Path("sitecustomize.py").write_text("changed")
    assert "walk already exists" in rljob(*submit).refusal()
    assert namespace.get("configmaps") == code

    pulled = rljob("pull", "walk")
    assert "has not finished" in pulled.err
    assert Path("runs/walk/policy/weights").read_bytes() == bytes(range(256)) * 20_000
    actor = rljob("logs", "walk", "--role", "actor", "--no-follow").out
    assert actor.startswith(f"[{namespace.pod_names('walk', 'actor')[0]}] hello from")

    namespace.kubectl("delete", "pod", *namespace.pod_names("walk", "learner"), "--wait=false")
    greetings.add(next(line for line in logs.stdout if line.startswith("hello")))
    assert len(greetings) == 2
    namespace.kubectl("delete", "rljob", "walk")
    assert "hello" not in logs.communicate(timeout=60)[0]
    assert logs.returncode == 0

    stuck = start("pull", "walk", "--out", "never", "--image", OPERATOR_IMAGE)
    until(lambda: readers(namespace) or stuck.poll() is not None)
    stuck.terminate()
    stuck.wait(30)
    until(lambda: readers(namespace) == [])


def test_a_sweep_that_is_waited_for_fails_if_one_of_its_jobs_does(namespace, rljob):
    sweep = f"--sweep=environment.kwargs.end={json.dumps(WINS)},{json.dumps(LOSES)}"
    job = fake_job("try", actors={"replicas": 0})
    status, out, _ = rljob("submit", written(job), "--code", FAKES, sweep, "--wait")
    assert (status, out.splitlines()[-1]) == (1, "1 of 2 succeeded")
    assert re.search(r"^try-1 +Failed +1,000,000 .* TargetNotReached +environment", out, re.M), out

    labels = namespace.get("rljob", "try-0")["metadata"]["labels"]
    status, out, _ = rljob("watch", "-l", ",".join(map("=".join, labels.items())))
    assert (status, out.splitlines()[-1]) == (0, "1 of 1 succeeded")
    assert "did you mean try-1?" in rljob("logs", "tri-1").refusal()


def test_a_submission_that_cannot_be_whole_leaves_nothing(namespace, rljob, capsys, tmp_path):
    def objects():
        return namespace.kubectl("get", "rljobs,configmaps,pvc,jobs", "--output=name").split()

    submit = ("submit", written(manifest("walk")), "--code", FAKES, "--sweep", "seed=0,1,2")
    viewer = functools.partial(invoke, capsys, *submit, "--kubeconfig")
    assert "ask for the role edit" in viewer(sign_in(namespace, "view", tmp_path)).refusal()
    assert "there is no namespace" in invoke(capsys, *submit, "-n", "rljob-e2e-none").refusal()

    # A dry run uses no quota up, so only the third job's own ConfigMap is refused.
    namespace.kubectl("create", "quota", "few", "--hard=configmaps=3")
    until(lambda: namespace.get("quota", "few")["status"].get("used") == {"configmaps": "1"})
    before = objects()
    assert "exceeded quota" in rljob(*submit).refusal()
    until(lambda: objects() == before, seconds=30)
