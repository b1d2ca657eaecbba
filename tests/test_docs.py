"""Runs the manual's examples. A page's fenced blocks run in order, in one empty folder:

- a block with `title="name"` is written to that file;
- `python` is executed, and sees the names of the page's earlier blocks;
- `sh` has its `rljob` commands run, which must succeed;
- `yaml` is a fragment of `spec`, which must be valid.
"""

import importlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from rljob.spec.parsing.documents import read_documents

ROOT = Path(__file__).parents[1]
PAGES = (
    "first-job",
    "ddppo",
    "environments",
    "models",
    "connectors",
    "many-agents",
    "using-a-policy",
    "custom-algorithms",
)
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, tmp_path):
    # One process a page: importing torch takes seconds, and pages may reuse a module's name.
    done = subprocess.run(
        [sys.executable, "-c", "import sys, tests.test_docs as t; t.run_page(sys.argv[1])", page],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout


def run_page(page):
    from tests.support import job

    path = ROOT / "docs" / f"{page}.md"
    text = path.read_text()
    blocks = list(BLOCK.finditer(text))
    assert blocks, f"{path} has no examples"
    assert 2 * len(blocks) == len(re.findall(r"^\s*```", text, re.MULTILINE)), "a fence is unread"
    names = {"__name__": "__main__"}
    for block in blocks:
        language, title, body = block.groups()
        line = text.count("\n", 0, block.start(3))
        print(f"{path}:{line}", flush=True)
        if title:
            Path(title).write_text(body)
            importlib.invalidate_caches()
        elif language == "python":
            exec(compile("\n" * line + body, path, "exec"), names)
        elif language == "yaml":
            job(**read_documents(body.encode())[0])
        elif language == "sh":
            for command in body.replace("\\\n", "").splitlines():
                if command.startswith("rljob "):
                    run_command(shlex.split(command, comments=True))


def run_command(words):
    from rljob_cli.main import main

    sys.argv = [*words, "--single-process"] if words[1] == "run" else words
    with pytest.raises(SystemExit) as ended:
        main()
    assert not ended.value.code, f"{shlex.join(words)} exited with {ended.value.code}"
