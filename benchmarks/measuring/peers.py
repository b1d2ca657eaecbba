"""Launching the scripts of `benchmarks.peers`, each in its library's virtual environment."""

import argparse
import os
import sys
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from benchmarks import ROOT
from benchmarks.measuring.watching import Figure, Watched, Window, watch_command

_NAMES = {
    "d3rlpy": "d3rlpy",
    "rllib": "RLlib",
    "rsl-rl": "rsl_rl",
    "rltools": "RLtools",
    "sample-factory": "Sample Factory",
    "sb3": "Stable-Baselines3",
    "sbx": "SBX",
}


class Peer(NamedTuple):
    library: str
    venvs: Path

    @property
    def name(self) -> str:
        return _NAMES[self.library]

    @property
    def python(self) -> Path:
        return self.venvs.resolve() / self.library / "bin/python"

    def required(self) -> "Peer":
        if not self.python.exists():
            sys.exit(f"{self.name} is not in {self.venvs}: run `make peers`, or give --venvs")
        return self

    def command(self, script: str, *arguments: object) -> list[str]:
        return [str(self.python), "-m", f"benchmarks.peers.{script}", *map(str, arguments)]

    def watch(self, script: str, *arguments: object) -> AbstractContextManager[Watched]:
        # RLtools calls its environment's programs when it compiles.
        path = os.pathsep.join([str(self.python.parent), os.environ.get("PATH", os.defpath)])
        return watch_command(self.command(script, *arguments), ROOT, {**os.environ, "PATH": path})

    def rate(self, window: Window, script: str, *arguments: object) -> Figure:
        with self.watch(script, *arguments) as run:
            # A peer's table has one count of steps, and starts when it has begun to learn.
            return run.rate(Window(window.warm_up, window.seconds, "steps"))


def add_venvs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--venvs",
        type=Path,
        default=ROOT / ".venv/peers",
        metavar="DIR",
        help="holds a virtual environment for each peer (default: those of `make peers`)",
    )


def add_options(parser: argparse.ArgumentParser, libraries: Collection[str]) -> None:
    text = "the peers that take part, which may be none (default: those that are installed)"
    parser.add_argument("--peers", nargs="*", choices=libraries, help=text)
    add_venvs_option(parser)


def chosen(arguments: argparse.Namespace, libraries: Collection[str]) -> list[Peer]:
    if arguments.peers is not None:
        return [Peer(library, arguments.venvs).required() for library in arguments.peers]
    peers = (Peer(library, arguments.venvs) for library in libraries)
    return [peer for peer in peers if peer.python.exists()]
