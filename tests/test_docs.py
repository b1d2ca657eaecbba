"""Runs the manual's examples. On a page with Python, the fenced blocks run in one empty folder:

- a block with `title="name"` is written to that file;
- `python` is executed, and sees the names of the page's earlier blocks;
- `sh` has its `rljob` commands run, which must succeed. A server takes a free port in place of
  its own, and runs until the page ends.

On every page, any other `yaml` block is a fragment of `spec`, which must be valid.
"""

import ast
import contextlib
import importlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from rljob.spec.parsing.documents import read_documents
from tests.cli.serve.support import serving
from tests.support import job

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = {str(path.relative_to(DOCS)): path.read_text() for path in sorted(DOCS.rglob("*.md"))}
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def test_every_fragment_of_a_manifest_is_valid():
    for page, text in PAGES.items():
        blocks = BLOCK.findall(text)
        assert 2 * len(blocks) == len(re.findall(r"^\s*```", text, re.MULTILINE)), page
        for language, title, body in blocks:
            if language == "yaml" and not title:
                print(page, body)
                [fragment] = read_documents(body.encode())
                job(**fragment.get("spec", fragment))


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_links_outside_the_site_lead_to_files(name):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", (ROOT / name).read_text())
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []


def defined_in(path):
    """The file's functions and classes, and each method as `Class.method`."""
    definitions = (ast.FunctionDef, ast.ClassDef)
    tops = [node for node in ast.parse(path.read_text()).body if isinstance(node, definitions)]
    return {top.name for top in tops} | {
        f"{top.name}.{node.name}"
        for top in tops
        for node in top.body
        if isinstance(node, definitions)
    }


@pytest.mark.parametrize("page", ["concepts/code-tour.md", "concepts/architecture.md"])
def test_a_link_to_the_source_leads_to_a_file_that_defines_its_name(page):
    links = re.findall(r"\[([^]]+)\]\(\.\./\.\./([^)]+\.py)\)", PAGES[page])
    assert [path for _, path in links if not (ROOT / path).is_file()] == []
    named = [(text.strip("`"), path) for text, path in links if text.startswith("`")]
    assert named
    assert [(name, path) for name, path in named if name not in defined_in(ROOT / path)] == []


def test_the_contributors_map_matches_the_tree():
    [tree] = re.findall(r"```text\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)
    listed, parent = set(), ROOT
    for indent, names in re.findall(r"^( *)((?:\S+/ )+)", tree, re.MULTILINE):
        folders = [(parent if indent else ROOT) / name for name in names.split()]
        parent = parent if indent else folders[0]
        listed.update(folders)
    assert [folder for folder in listed if not folder.is_dir()] == []
    packages = [ROOT / "rljob", *ROOT.glob("learner/rljob_*"), *ROOT.glob("operator/rljob_*")]
    found = {path.parent for package in packages for path in package.glob("*/__init__.py")}
    assert found - listed == set()


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```python" in text])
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
    with contextlib.ExitStack() as servers:
        run_blocks(DOCS / page, PAGES[page], servers)


def run_blocks(path, text, servers):
    names, addresses = {"__name__": "__main__"}, {}
    for block in BLOCK.finditer(text):
        language, title, body = block.groups()
        line = text.count("\n", 0, block.start(3))
        print(f"{path}:{line}", flush=True)
        if title:
            Path(title).write_text(body)
            importlib.invalidate_caches()
        elif language == "python":
            for written, actual in addresses.items():
                body = body.replace(written, actual)
            exec(compile("\n" * line + body, path, "exec"), names)
        elif language == "sh":
            for command in body.replace("\\\n", "").splitlines():
                if served := re.fullmatch(r"rljob serve (\S+) --port (\d+)(.*)", command):
                    server = servers.enter_context(serving(served[1], *served[3].split()))
                    addresses[f"127.0.0.1:{served[2]}"] = server.addresses["http"]
                elif command.startswith("rljob "):
                    run_command(shlex.split(command, comments=True))


def run_command(words):
    from rljob_cli.main import main

    sys.argv = [*words, "--single-process"] if words[1] == "run" else words
    with pytest.raises(SystemExit) as ended:
        main()
    assert not ended.value.code, f"{shlex.join(words)} exited with {ended.value.code}"
