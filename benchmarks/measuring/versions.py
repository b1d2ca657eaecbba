"""The working tree and any revision of the repository, as versions of rljob to run."""

import compileall
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import ROOT
from benchmarks.measuring.watching import COMPILER

_PROGRAMS = ("proto", "actor", "learner", "cli")


class Version(NamedTuple):
    name: str
    root: Path

    def environment(self) -> dict[str, str]:
        """The working tree follows its packages, because jobs name modules of the benchmarks."""
        folders = [self.root, *(self.root / name for name in _PROGRAMS), ROOT]
        paths = filter(None, [*map(str, folders), os.environ.get("PYTHONPATH")])
        return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}

    @property
    def has_compiler(self) -> bool:
        module = self.root.joinpath(*COMPILER.split("."))
        return module.is_dir() or module.with_suffix(".py").exists()


WORKING_TREE = Version("rljob", ROOT)


@contextlib.contextmanager
def versions(revision: str | None) -> Iterator[list[Version]]:
    """The working tree, followed by the revision if there is one. They share their dependencies."""
    if revision is None:
        yield [WORKING_TREE]
        return
    command = ["git", "archive", revision, "rljob", *_PROGRAMS]
    archive = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=False)
    if archive.returncode:
        sys.exit(f"git cannot give rljob at {revision}")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        both = [WORKING_TREE, Version(f"rljob at {revision}", Path(folder))]
        # Or a version without bytecode would pay for it in its start-up time.
        for version in both:
            for name in ("rljob", *_PROGRAMS):
                compileall.compile_dir(version.root / name, quiet=2)
        yield both
