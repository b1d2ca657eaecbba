"""How many threads a process should compute with."""

import math
import os
from pathlib import Path


def machine_cores() -> int:
    """The cores that this process can use, within its container's limit."""
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    else:
        cores = os.cpu_count() or 1
    return min(cores, cpu_limit() or cores)


def thread_count(unlimited: int) -> int:
    """OMP_NUM_THREADS, or else the container's CPU limit, or else at most `unlimited`."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return min(machine_cores(), cpu_limit() or unlimited)


def cpu_limit(cgroups: Path = Path("/sys/fs/cgroup")) -> int | None:
    """Whole cores in the container's CPU quota, under cgroups v2 or v1."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (cgroups / names[0]).exists():
            quota, period = " ".join((cgroups / name).read_text() for name in names).split()
            return max(1, math.floor(int(quota) / int(period))) if quota.isdigit() else None
    return None
