"""How much more memory this process may take."""

import resource
from pathlib import Path

import psutil


def free_memory(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """In bytes: what the machine has available, within the container's and the process's limits."""
    free: int = psutil.virtual_memory().available
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        if (cgroups / name).exists() and (limit := (cgroups / name).read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    used = psutil.Process().memory_info()
    for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.rss)):
        if (most := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            free = min(free, most - taken)
    return max(0, free)
