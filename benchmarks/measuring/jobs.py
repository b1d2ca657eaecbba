"""Launching a manifest with `rljob run`."""

import json
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measuring.versions import WORKING_TREE, Version
from benchmarks.measuring.watching import Figure, Watched, Window, watch_command


class Job(NamedTuple):
    manifest: Path
    settings: Sequence[str] = ()
    """As `--set` takes them."""
    version: Version = WORKING_TREE
    single_process: bool = False

    def changed(self, *settings: str) -> "Job":
        return self._replace(settings=[*self.settings, *settings])

    def command(self) -> list[str]:
        """It lacks `--out`."""
        flags = [f"--set={setting}" for setting in self.settings]
        flags += ["--single-process"] if self.single_process else []
        return [sys.executable, "-m", "rljob_cli", "run", str(self.manifest.resolve()), *flags]

    def watch(self, **variables: str) -> AbstractContextManager[Watched]:
        # `python -m` looks in the current folder before it looks on PYTHONPATH.
        folder = Path.cwd() if self.version is WORKING_TREE else self.version.root
        return watch_command(self.command(), folder, self.version.environment() | variables)

    def rate(self, window: Window) -> Figure:
        with self.watch() as run:
            return run.rate(window)

    def warm(self) -> None:
        """Fills the cache of compiled steps, so that later runs have no compiler beside them."""
        if self.version.has_compiler:
            with self.changed("stop={seconds: 600}").watch() as run:
                run.await_compiled()


def manifest_of(name: str, spec: dict[str, Any]) -> str:
    head = {"apiVersion": "rljob.dev/v1alpha1", "kind": "RLJob", "metadata": {"name": name}}
    return json.dumps(head | {"spec": spec})
