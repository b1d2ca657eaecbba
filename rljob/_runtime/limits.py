"""How much more memory this process may take."""

from pathlib import Path

import psutil


def free_memory(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """In bytes: what the machine has available, within the container's limit."""
    free: int = psutil.virtual_memory().available
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        if (cgroups / name).exists() and (limit := (cgroups / name).read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return max(0, free)
