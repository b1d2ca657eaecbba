"""What the benchmarks' figures rest on."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import ROOT
from benchmarks.__main__ import SUBJECTS, main
from benchmarks.measuring import watching
from benchmarks.measuring.contest import take_turns
from benchmarks.measuring.versions import versions
from benchmarks.measuring.watching import Figure, Window

# It makes 100 steps in a second of its own clock while its compiler lives, and 1,000 afterwards.
SLOW_WHILE_COMPILING = f"""
import itertools, subprocess, sys, time
compiler = subprocess.Popen(
    [sys.executable, "-c", "import time; time.sleep(1.5)", "{watching.COMPILER}"]
)
with open(sys.argv[1].removeprefix("--out=") + "/progress.csv", "w", buffering=1) as file:
    print("seconds,updates,trained_steps", file=file)
    steps = 0
    for second in itertools.count():
        steps += 100 if compiler.poll() is None else 1000
        print(second, 1, steps, sep=",", file=file)
        time.sleep(0.1)
"""


@pytest.mark.parametrize("module", [name for names in SUBJECTS.values() for name in names])
def test_a_command_imports_and_describes_itself(module, monkeypatch, capsys):
    [subject] = (subject for subject, names in SUBJECTS.items() if module in names)
    monkeypatch.setattr(sys, "argv", ["benchmarks", module.replace("_", "-"), "--help"])
    with pytest.raises(SystemExit, match="0"):
        main()
    words = importlib.import_module(f"benchmarks.{subject}.{module}").__doc__.split()
    assert "".join(words) in "".join(capsys.readouterr().out.split())


def test_the_list_of_commands_imports_no_library():
    command = [sys.executable, "-X", "importtime", "-m", "benchmarks", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "everyday" in done.stdout
    assert not {"torch", "numpy", "rljob"} & set(done.stderr.split())


def test_a_rate_leaves_out_the_time_in_which_a_compiler_runs(monkeypatch):
    monkeypatch.setattr(watching, "_SAMPLE_SECONDS", 0.1)
    monkeypatch.setattr(watching, "_COMPILER_GONE_SECONDS", 0.3)
    command = [sys.executable, "-c", SLOW_WHILE_COMPILING]
    with watching.watch_command(command, ROOT, os.environ) as run:
        assert run.rate(Window(warm_up=1, seconds=3)).value == 1000


def test_contestants_take_turns_and_a_disturbed_run_is_repeated():
    figures = iter([Figure(1, other_cores=0.5), *map(Figure, (2, 3, 4, 5))])
    scores = take_turns("job", dict.fromkeys("ab", lambda _: next(figures)), rounds=2, tries=3)
    assert [[figure.value for figure in scores[name]] for name in "ab"] == [[2, 4], [3, 5]]


def test_another_revision_runs_its_own_packages_and_the_working_trees_benchmarks():
    names = ["benchmarks", "rljob", "rljob_proto", "rljob_actor", "rljob_learner", "rljob_cli"]
    script = f"from importlib.util import find_spec\nfor n in {names}: print(find_spec(n).origin)"
    with versions("HEAD") as (_, other):
        found = subprocess.check_output(
            [sys.executable, "-c", script], cwd=other.root, env=other.environment(), text=True
        )
    ours, *theirs = map(Path, found.splitlines())
    assert ours.is_relative_to(ROOT)
    assert all(path.is_relative_to(other.root) for path in theirs)
