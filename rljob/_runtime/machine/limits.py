"""How much more memory this process may take, and how many files."""

import contextlib
import resource
from pathlib import Path

import psutil

_MANY_FILES = 10_000


def free_memory(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """In bytes: what the machine has available, within the container's and the process's limits."""
    free: int = psutil.virtual_memory().available
    used = psutil.Process().memory_info()
    for name, counter in (("memory.max", "anon"), ("memory/memory.limit_in_bytes", "total_rss")):
        if (cgroups / name).exists() and (limit := (cgroups / name).read_text().strip()).isdigit():
            shared = _counted((cgroups / name).with_name("memory.stat"), counter)
            free = min(free, int(limit) - max(used.rss, shared))
    for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.rss)):
        if (most := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            free = min(free, most - taken)
    return max(0, free)


def allow_many_files() -> None:
    """The usual limit of 256 or 1,024 is too low for the pipes of a few hundred programs."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _MANY_FILES:
        with contextlib.suppress(OSError, ValueError):
            wanted = min(_MANY_FILES, hard) if hard >= 0 else _MANY_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _counted(file: Path, counter: str) -> int:
    """What all the container's processes hold, without the cached files that can be dropped."""
    lines = file.read_text().splitlines() if file.exists() else []
    return int(dict(map(str.split, lines)).get(counter, 0))
