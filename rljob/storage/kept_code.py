"""The code that a run on a cluster has trained with, and using it to play the run elsewhere."""

import atexit
import importlib
import importlib.util
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import ValidationError

from rljob._runtime.user_code import archives, origins, requirements, trust
from rljob._runtime.user_code.archives import Member
from rljob._runtime.user_code.trust import Named
from rljob.errors import InputError, warn
from rljob.spec.sections.code import PinnedCode
from rljob.storage.folders import Folder

ARCHIVE = "code.zip"
RECORD = "code.json"
FILES = (RECORD, ARCHIVE)
ROOTS = ("", "src")
"""The folders of a project that modules are imported from."""

_said: set[str] = set()
_unpacked: dict[str, Path] = {}


def record_of(run: Folder) -> PinnedCode | None:
    if (content := run.read(RECORD)) is None:
        return None
    try:
        return PinnedCode.model_validate_json(content)
    except ValidationError as error:
        raise InputError(f"{run}/{RECORD} is damaged: {error.errors()[0]['msg']}") from None


def write(run: Folder, record: PinnedCode, archive: bytes | None) -> None:
    """The record is last, so one that is there describes the archive beside it."""
    run.remove(RECORD)
    if archive is None:
        run.remove(ARCHIVE)
    else:
        run.write(ARCHIVE, archive)
    run.write(RECORD, record.model_dump_json(by_alias=True, exclude_none=True, indent=2).encode())


def consent(members: Iterable[Member]) -> Named:
    """What the user agrees to: these files, and no others."""
    return Named("run", "code", {"sha256": archives.digest(members)})


def use(run: Folder, named: Iterable[Named]) -> Path | None:
    """Puts the run's code on the path if a module or a program that is `named` is nowhere else.

    Returns the code's folder if its modules are the ones in use.
    """
    named = list(named)
    modules = {each.name.partition(":")[0] for each in named if each.deed in ("call", "import")}
    tops = {top for each in modules if (top := each.partition(".")[0]).isidentifier()}
    commands = (each.arguments["command"] for each in named if each.deed == "run")
    words = {os.path.normpath(word) for command in commands for word in command}
    if not (tops or words):
        return None
    record = record_of(run)
    if record and (lacking := requirements.complaint(record.packages or ())):
        _warn(f"{run} was trained with other packages: {lacking}")
    if (content := run.read(ARCHIVE)) is None:
        return None
    with archives.opened(io.BytesIO(content), f"{run}/{ARCHIVE}") as members:
        kept = {top: files for top in tops if (files := _files_of(top, members))}
        lacks_program = any(m.name in words and not Path(m.name).exists() for m in members)
        if not (kept or lacks_program):
            return None
        agreement = consent(members)
        if lacks_program and agreement.entry in _unpacked:
            return _unpacked[agreement.entry]
        if not lacks_program and all(origins.of_module(top, None) != "missing" for top in kept):
            places = {top: _place(top) for top in kept}
            own = _unpacked.get(agreement.entry)
            if own and all(place and place.is_relative_to(own) for place in places.values()):
                return own
            _compare(run, members, kept, places)
            return None
        trust.check([agreement], f"{run}/{ARCHIVE}", run.local)
        folder = _unpacked[agreement.entry] = Path(tempfile.mkdtemp("", "rljob-code-")).resolve()
        atexit.register(_remove, folder, os.getpid())
        archives.extract(members, folder)
    # First, so that none of its modules gets a namesake from another version of the project.
    sys.path[:0] = [str(folder / root) for root in ROOTS]
    importlib.invalidate_caches()
    return folder


def _remove(folder: Path, owner: int) -> None:
    """A forked process leaves it to its parent."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _files_of(top: str, members: Sequence[Member]) -> dict[str, Member]:
    """Those of a module or a package, by their paths below the folder that it is imported from."""
    for root in ROOTS:
        below = {m.name.removeprefix(root and f"{root}/"): m for m in members}
        starts = (f"{top}/", f"{top}.")
        own = {name: member for name, member in below.items() if name.startswith(starts)}
        if any(name.endswith((".py", ".so")) for name in own):
            return own
    return {}


def _place(top: str) -> Path | None:
    """The folder that a module is imported from."""
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:
        return None
    first = next(iter(spec.submodule_search_locations or ()), spec.origin) if spec else None
    return Path(first).absolute().parent if first else None


def _compare(
    run: Folder,
    members: Sequence[Member],
    kept: dict[str, dict[str, Member]],
    places: dict[str, Path | None],
) -> None:
    for top, place in places.items():
        name, member = next(iter(kept[top].items()))
        root = member.name.removesuffix(name)
        for each in members:
            if place is None or not (each.name.startswith(root) and each.name.endswith(".py")):
                continue
            path = place / each.name.removeprefix(root)
            with each.open() as file:
                differs = os.access(path, os.R_OK) and path.read_bytes() != file.read()
            if differs:
                _warn(
                    f"{path} is used, and is not the one that {run} was trained with; "
                    "to use the run's own code, work in another folder"
                )
                return


def _warn(text: str) -> None:
    if text not in _said:
        _said.add(text)
        warn(text)
