"""The policies that a run keeps beside its saved one, and which of a long run's are kept."""

import contextlib
from collections.abc import Iterable

from rljob.errors import InputError
from rljob.storage.folders import Folder

SNAPSHOTS = "snapshots"
LAST = "last"


def spacing(env_steps: int, interval: int, most: int) -> int:
    """The interval, doubled until a run of that length has no more than `most` of them."""
    while env_steps // interval > most:
        interval *= 2
    return interval


def thinned(steps: Iterable[int], spacing: int) -> set[int]:
    """The first in each stretch of that length, but for the stretch that the run begins with."""
    firsts = {step // spacing: step for step in sorted(steps, reverse=True) if step >= spacing}
    return set(firsts.values())


def steps_in(run: Folder) -> list[int]:
    names = (run / SNAPSHOTS).names()
    return sorted(int(name) for name in names if name.isascii() and name.isdecimal())


def named(run: Folder, at: int | str) -> str:
    """The path in the run's folder of the snapshot that `at` names."""
    name = str(at).strip().lower()
    with contextlib.suppress(ValueError):
        name = f"{float(name.replace(',', '')):.15g}"
    kept = [*map(str, steps_in(run)), *({LAST} & set((run / SNAPSHOTS).names()))]
    if name in kept:
        return f"{SNAPSHOTS}/{name}"
    others = f"only those at {', '.join(kept)}" if kept else "and no other than its saved one"
    raise InputError(f"{run} has no policy at {at!s:.40}, {others}")
