"""What a run's folder or a dataset may have rljob import and call before the user agrees to it.

Either may come from a stranger, whereas a manifest that the user trains is the user's own word.
"""

import contextlib
import hashlib
import json
import os
import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rljob import _credentials
from rljob._redaction.recognition import masked
from rljob._runtime.user_code import origins
from rljob._runtime.user_code.imports import import_object
from rljob.errors import InputError

VARIABLE = "RLJOB_TRUST"

# Gymnasium imports what stands before a colon, whatever follows it.
_ENTRY_POINT = re.compile(r"[\w.]+:")
# Such as `cuda:0` or `grpc://host`. It names nothing to call, and at most a package to import.
_ADDRESS = re.compile(r"\w+:(//|[0-9])")
_SHOWN_IN_AN_ENTRY = re.compile(r"[\w.:/-]{0,100}", re.ASCII)
_MODULES = (".py", ".pyc", ".so")
_ENVIRONMENTS = {(module.partition(".")[0], name) for module, name in origins.ENVIRONMENT_BASES}
# How these libraries make an environment, where others have a class.
_MAKERS = re.compile(
    r"(pettingzoo|mpe2)(\.\w+)+:(env|raw_env|parallel_env)|dm_control\.suite:load", re.ASCII
)

_agreed: set[str] = set()


class Named(NamedTuple):
    """Something that a file names."""

    deed: Literal[
        "call",
        "import",
        "read the variable",
        "fetch",
        "import from",
        "run",
        "install",
        "connect to",
    ]
    """An `import` is of a Gymnasium id, or of a class whose base is checked before it is called."""
    name: str
    arguments: Any = None

    @property
    def entry(self) -> str:
        """It stands for the name with these arguments and no others."""
        whole = json.dumps([self.deed, self.name, self.shown_arguments]).encode()
        # Before the `@`, the rest of a URI would be masked as a password wherever it is shown.
        start = _SHOWN_IN_AN_ENTRY.findall(self.name)[0].replace("://", ":")
        return f"{start}@{hashlib.sha256(whole).hexdigest()[:20]}"

    @property
    def consents(self) -> tuple[str, ...]:
        """The entries that allow it. A name alone says nothing of what would be run."""
        return (self.entry,) if self.deed == "run" else (self.entry, self.name)

    @property
    def shown_arguments(self) -> str:
        return json.dumps(masked(self.arguments or {}, ("kwargs",)), sort_keys=True, default=str)


def naming(deed: Literal["call", "import"], name: str, arguments: Any = None) -> list[Named]:
    """`module:name` or an id, and the entry points and the variables among its arguments."""
    named = [Named(deed, name, arguments if deed == "call" else None)] if ":" in name else []
    for _, text in _credentials.texts_in(arguments):
        # What looks like a credential may be an entry point all the same.
        if _ENTRY_POINT.match(_revealed(text)):
            named.append(Named("call", text, {name: arguments}))
    return named + _variables(name, arguments)


def running(name: str, command: list[str], kwargs: Any) -> list[Named]:
    """In another folder, the same words may start another program."""
    arguments = {"command": command, "kwargs": kwargs, "in": str(Path.cwd())}
    if masked(command) != command or _credentials.variables_in(command):
        # What is masked as a credential may be a script all the same.
        words = json.dumps(list(map(_revealed, command))).encode()
        arguments["digest"] = int(hashlib.sha256(words).hexdigest()[:12], 16)
    return [Named("run", name, arguments), *_variables(name, arguments)]


def connecting(address: str, kwargs: Any) -> list[Named]:
    return [Named("connect to", address, kwargs), *_variables(address, kwargs)]


def _variables(name: str, arguments: Any) -> list[Named]:
    """The other arguments may say where a variable's value is sent."""
    return [
        Named("read the variable", variable, {name: arguments})
        for variable in _credentials.variables_in(arguments)
        if not variable.startswith(_credentials.PREFIX)
    ]


def check(named: Iterable[Named], source: object, folder: Path | None) -> None:
    """Raises InputError for what needs the user's agreement. `source` is a file in `folder`."""
    entries = {*_agreed, *_recorded(), *os.environ.get(VARIABLE, "").split(",")}
    doubtful = {
        each.entry: each
        for each in named
        if entries.isdisjoint(each.consents) and not _is_harmless(each, folder)
    }
    if doubtful:
        raise InputError(
            f"{source} would {', and '.join(map(_described, doubtful.values()))}. "
            f"To agree to that, run rljob trust {shlex.join(doubtful)}"
        )


def check_working_folder(folder: Path) -> None:
    """Python imports from the current folder, even in the place of a library."""
    here = Path.cwd()
    files = here.rglob("*")
    if here.is_relative_to(folder.resolve()) and any(each.suffix in _MODULES for each in files):
        check([Named("import from", str(here))], "Python, in the run's own folder,", folder)


def trust(*entries: str) -> None:
    """Agrees that a run's folder, a policy or a dataset may use these, as `rljob trust` does.

    An entry is what a refusal shows, or a plain `module:name`, which then may have any arguments.
    """
    for entry in entries:
        if not (isinstance(entry, str) and re.fullmatch(r"[^\s:@]*[:@]\S+", entry)):
            raise InputError(f"{entry!r:.80} is neither module:name nor the entry of a refusal")
    try:
        _record(entries)
    except OSError as error:
        raise InputError(
            f"cannot write {path()}: {error.strerror}; set {VARIABLE} instead"
        ) from None


def accept(named: Iterable[Named]) -> None:
    """For what the user's own manifest names, so that the run which it leaves asks nothing."""
    entries = [each.entry for each in named]
    _agreed.update(entries)
    # A pod or a CI job may have no home to write to.
    with contextlib.suppress(OSError):
        _record(entries)


def _is_harmless(named: Named, folder: Path | None) -> bool:
    if named.deed not in ("call", "import"):
        return False
    name = _revealed(named.name) if named.deed == "call" else named.name
    origin = origins.of_module(name.partition(":")[0], folder)
    if origin != "other" and _ADDRESS.match(name):
        return True
    if origin in ("missing", "installed", "other"):
        return origin == "missing"
    if named.deed == "import" or _MAKERS.fullmatch(name):
        return True
    try:
        found = import_object(name)
    except InputError:
        # The call will say so itself, unless this is an id, which has no more than its import.
        return True
    bases = found.__mro__ if isinstance(found, type) else ()
    return (
        any((base.__module__.partition(".")[0], base.__name__) in _ENVIRONMENTS for base in bases)
        or type(found) is getattr(sys.modules.get("numpy"), "ufunc", None)
        or (origin == "own" and origins.is_made_by_own_code(name, found, folder))
    )


def _revealed(text: str) -> str:
    """A variable that is missing is asked for when it is needed."""
    with contextlib.suppress(InputError):
        return str(_credentials.revealed(text))
    return ""


def _described(named: Named) -> str:
    given = f" with {named.shown_arguments:.2000}" if named.arguments else ""
    return f"{named.deed} {named.name!r:.500}{given}"


def path() -> Path:
    """Of the file that has a line for each entry that the user has agreed to."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (a user with no home is no error)
    # For that user the `~` stays, and must not come to mean a folder in the current one.
    return Path("/", state, "rljob", "trusted")


def _recorded() -> set[str]:
    with contextlib.suppress(OSError):
        return set(path().read_text(errors="replace").splitlines())
    return set()


def _record(entries: Iterable[str]) -> None:
    if new := sorted(set(entries) - _recorded()):
        path().parent.mkdir(0o700, parents=True, exist_ok=True)
        with path().open("a") as file:
            file.write("".join(f"{entry}\n" for entry in new))
