"""Constraints across fields, which the API server checks in CEL and the models in Python."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from operator import attrgetter, le, mod, or_
from typing import Any

from pydantic.alias_generators import to_snake

REFERENCE = "rljob://([a-z]([-a-z0-9]{0,38}[a-z0-9])?)(/[^/.][^/]*)*/?"
"""Another job's run, or a path below it that does not lead out."""


@dataclass(frozen=True)
class Rule:
    message: str
    cel: str
    holds: Callable[[Any], bool]
    # What Python, unlike the API server, can add to the message about the values at fault.
    detail: Callable[[Any], str] = lambda section: ""


@dataclass(frozen=True)
class Condition:
    """`&`, `|` and `~` combine its two forms alike, so that a rule is written only once."""

    cel: str
    holds: Callable[[Any], bool]

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(f"({self.cel} && {other.cel})", lambda s: self.holds(s) and other.holds(s))

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(f"({self.cel} || {other.cel})", lambda s: self.holds(s) or other.holds(s))

    def __invert__(self) -> "Condition":
        return Condition(f"!{self.cel}", lambda section: not self.holds(section))


def has(*paths: str) -> Condition:
    """Any of them is set. The sections on the way to each must always be there."""
    values = [attrgetter(to_snake(path)) for path in paths]
    cel = " || ".join(f"has(self.{path})" for path in paths)
    return Condition(f"({cel})", lambda section: any(each(section) is not None for each in values))


def equals(path: str, wanted: str | int) -> Condition:
    value, cel = attrgetter(to_snake(path)), f"(self.{path} == {json.dumps(wanted)})"
    return has(path) & Condition(cel, lambda section: value(section) == wanted)


def matches(path: str, pattern: str) -> Condition:
    """Some part of a text that is always set. The pattern may hold no quote or backslash."""
    value, cel = attrgetter(to_snake(path)), f"self.{path}.matches('{pattern}')"
    return Condition(cel, lambda section: bool(re.search(pattern, value(section))))


def require(message: str, condition: Condition) -> Rule:
    return Rule(message, condition.cel, condition.holds)


def unique(field: str, key: str) -> Rule:
    def holds(section: Any) -> bool:
        keys = [getattr(each, key) for each in attrgetter(field)(section) or ()]
        return len(set(keys)) == len(keys)

    cel = f"self.{field}.all(a, self.{field}.exists_one(b, a.{key} == b.{key}))"
    return Rule(f"each of {field} needs a {key} of its own", f"!has(self.{field}) || {cel}", holds)


def exactly_one_of(*names: str) -> Rule:
    def chosen(section: Any) -> list[str]:
        return [name for name in names if getattr(section, name) is not None]

    def detail(section: Any) -> str:
        if found := chosen(section):
            return f", not {' and '.join(found)}"
        return "; a field with nothing after its colon is unset, but one with {} is set"

    return Rule(
        f"set exactly one of {', '.join(names)}",
        f"[{', '.join(f'has(self.{name})' for name in names)}].filter(x, x).size() == 1",
        lambda section: len(chosen(section)) == 1,
        detail,
    )


def at_most_one_of(*names: str) -> Rule:
    two = reduce(or_, (has(first) & has(second) for first, second in combinations(names, 2)))
    return require(f"set at most one of {', '.join(names[:-1])} and {names[-1]}", ~two)


def may_refer(field: str, to_files: bool = False) -> Rule:
    """What starts like `rljob://NAME` must be one. With `to_files`, a path must follow the name."""
    start, value = "(?i)^rljob:", attrgetter(to_snake(field))
    whole = REFERENCE.replace("*/?", "+/?") if to_files else REFERENCE
    written = "rljob://NAME/PATH" if to_files else "rljob://NAME or rljob://NAME/PATH"
    return Rule(
        f"in {field}, write another job as {written}, with its name in lower case and no part "
        "of PATH that starts with a dot",
        f"!has(self.{field}) || !self.{field}.matches('{start}') || "
        f"self.{field}.matches('^{whole}$')",
        lambda s: not re.match(start, value(s) or "") or bool(re.fullmatch(whole, value(s))),
    )


def not_above(field: str, limit: str, because: str = "") -> Rule:
    values = attrgetter(to_snake(field), to_snake(limit))
    return Rule(
        f"{field} must not be above {limit}{because}",
        f"self.{field} <= self.{limit}",
        lambda section: le(*values(section)),
        lambda section: ", as {} is above {}".format(*values(section)),
    )


def multiple_of(field: str, unit: str) -> Rule:
    values = attrgetter(to_snake(field), to_snake(unit))
    return Rule(
        f"{field} must be a multiple of {unit}",
        f"self.{unit} < 1 || self.{field} % self.{unit} == 0",
        lambda section: mod(*values(section)) == 0,
        lambda section: ", and {} is not one of {}".format(*values(section)),
    )
