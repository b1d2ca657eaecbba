"""What a process runs on and with, for a run's record. It names no host, user or path."""

import contextlib
import hashlib
import os
import platform
import re
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from rljob._runtime.machine import threads
from rljob._runtime.user_code.imports import OUR_PACKAGES

_MOST_FILES, _MOST_FILE_BYTES = 800, 2**26


def of_this_process(command: Sequence[str] = ()) -> dict[str, Any]:
    """Of a `command`, the words that name files count as the user's code."""
    files = _own_modules() | {Path(w).name: w for w in command if os.path.isfile(w)}  # noqa: PTH113
    digests = {}
    for name in sorted(files)[:_MOST_FILES]:
        with contextlib.suppress(OSError), Path(files[name]).open("rb") as file:
            digests[name] = hashlib.sha256(file.read(_MOST_FILE_BYTES)).hexdigest()
    return {
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "processor": _processor(),
        "cores": threads.machine_cores(),
        "memoryBytes": psutil.virtual_memory().total,
        "code": digests,
        "packages": _packages(),
    }


def commit() -> str | None:
    """That which is checked out in the working folder."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=5, check=True
        ).stdout.strip()
    return None


def _own_modules() -> dict[str, str]:
    python, found = sysconfig.get_path("stdlib"), dict[str, str]()
    for name, module in sys.modules.copy().items():
        # A lazy module would be loaded by a look at its attribute.
        own = getattr(module, "__dict__", {}) if type(module) is type(sys) else {}
        file, package = own.get("__file__"), str(own.get("__package__") or name)
        if isinstance(file, str) and package.partition(".")[0] not in OUR_PACKAGES:
            is_installed = file.startswith((python, sys.prefix + "/bin/")) or "-packages/" in file
            found |= {} if is_installed else {name: file}
    return found


def _packages() -> dict[str, str]:
    """From the names of their folders, since reading each one's metadata takes half a second."""
    folders = (each for place in reversed(sys.path) for each in Path(place).glob("*-*.dist-info"))
    named = (folder.stem.rpartition("-") for folder in folders)
    return dict(sorted({name.lower().replace("_", "-"): v for name, _, v in named}.items()))


def _processor() -> str:
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor()
