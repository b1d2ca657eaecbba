"""Values that a manifest takes from the environment, as `${env:NAME}`.

A credential that is written out becomes such a reference when the manifest is read, so nothing that
is made from a job can hold one. Only the call that needs the value puts it back.
"""

import itertools
import os
import re
from collections.abc import Iterator, MutableMapping
from typing import Any, TypeVar, cast

from rljob._redaction.output import remember
from rljob._redaction.recognition import FREE_FORM, REFERENCE, Path, replaced
from rljob.errors import InputError

PREFIX = "RLJOB_SECRET_"
"""Of the variables that hold what a manifest had written out."""

T = TypeVar("T")

_URI_FIELDS = ("uri", "initFrom", "resumeFrom", "run")


def lifted(value: T, path: Path, variables: MutableMapping[str, str] = os.environ) -> T:
    """A copy of what stands at `path` below `spec`, with its credentials moved to `variables`."""

    def lift(where: Path, credential: str | int) -> str | int:
        if not _takes_references(where) or REFERENCE.search(text := str(credential)):
            return credential
        if "\0" in text:
            raise InputError(f"{where[-1]} is a credential, which cannot hold a null character")
        words = "_".join(str(step) for step in where if step not in FREE_FORM)
        stem = PREFIX + re.sub(r"[^A-Z0-9]+", "_", words.upper())[-200:]
        # Another job of this process, such as one of a sweep, may have another value there.
        names = itertools.chain([stem], (f"{stem}_{count}" for count in itertools.count(2)))
        name = next(each for each in names if variables.setdefault(each, text) == text)
        reference = f"${{env:{name}{'|int' if isinstance(credential, int) else ''}}}"
        if variables is os.environ:
            remember(text, reference)
        return reference

    return cast(T, replaced(value, lift, path))


def revealed(value: Any) -> Any:
    """A copy with each variable's value in the place of its reference."""
    if isinstance(value, dict):
        return {key: revealed(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(revealed, value))
    if not isinstance(value, str):
        return value
    if (whole := REFERENCE.fullmatch(value)) and whole[2]:
        try:
            return int(_value_of(whole))
        except ValueError as error:
            cause = error if isinstance(error, InputError) else f"{whole[1]} must be a whole number"
            raise InputError(cause) from None
    return REFERENCE.sub(_value_of, value)


def variables_in(value: Any) -> list[str]:
    """The names of those that it refers to."""
    return sorted({match[1] for _, text in texts_in(value) for match in REFERENCE.finditer(text)})


def lifted_variables(value: Any) -> list[str]:
    """The names of those that stand for what was written out."""
    return [name for name in variables_in(value) if name.startswith(PREFIX)]


def texts_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Each with its path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(each, (*path, step))


def _takes_references(path: Path) -> bool:
    is_of_group = path[:2] == ("actors", "groups") and path[3:4] == ("environment",)
    if path[0] in ("actors", "learner", "tracking") and not is_of_group:
        return False
    is_argument = path[-3:-1] == ("environment", "command")
    return is_argument or path[-1] in _URI_FIELDS or any(step in FREE_FORM for step in path)


def _value_of(reference: re.Match[str]) -> str:
    name = reference[1]
    if (value := os.environ.get(name)) is None:
        if name.startswith(PREFIX):
            raise InputError(f"the job's credential was not stored: set the variable {name} to it")
        raise InputError(f"the job refers to the variable {name}, which is not set")
    remember(value, reference[0])
    return value
