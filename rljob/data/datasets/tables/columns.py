"""Which of a table's columns hold each field of a step."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rljob import spaces
from rljob.connectors.pipelines import ACTION_MASK
from rljob.data.datasets.formats.batch import Choice
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError, suggestion

SCALARS = ("episode", "step", "reward", "terminated", "truncated", "propensity")
OBSERVATION, ACTION, NEXT = "observation", "action", "next_observation"
MASK = f"{OBSERVATION}.{ACTION_MASK}"
_OF_CHANCE = re.compile(r"(?i)propens|p_?score|prob($|s|a|_)|logp")


class Columns:
    """A field is in the columns that `mapping` gives it, in one of its name, or in numbered ones.

    A part of a nested space is a field of its own, such as `observation.stock`.
    """

    def __init__(
        self, mapping: Mapping[str, Any], agent: AgentSpaces | None, rewarded: bool
    ) -> None:
        self._mapping = {field: _listed(field, names) for field, names in mapping.items()}
        self._agent, self._rewarded = agent, rewarded
        self.observations: list[str] = []
        self.actions: list[str] = []
        self.found: dict[str, list[str]] = {}
        """By field, in the file that `select` saw last."""
        self._unused: list[str] = []
        if agent:
            self._check_mapping(*self._parts([]))

    @property
    def next_observations(self) -> list[str]:
        return _following(self.observations)

    @property
    def missing(self) -> list[str]:
        """The fields that say where episodes end and what follows what, unless set to []."""
        fields = ["terminated", "truncated", "episode", "step", self.next_observations[0]]
        return [field for field in fields if field not in self.found | self._mapping]

    @property
    def orders_steps(self) -> bool:
        """Whether any field says where episodes end, or what follows what."""
        ordering = {"terminated", "truncated", "episode", "step", *self.next_observations}
        return not ordering.isdisjoint(self.found)

    @property
    def watched(self) -> list[str]:
        return self._unused if self.missing else []

    def select(self, header: Sequence[str]) -> Choice:
        """The first header that it accepts settles the parts, if no environment has."""
        settled = self.observations, self.actions
        observations, actions = settled if self.found else self._parts(header)
        following = _following(observations)
        fields = self._check_mapping(observations, actions)
        found = {field: self._find(field, header) for field in fields}
        needed = [*observations, *actions, *(["reward"] if self._rewarded else [])]
        if any(found[field] for field in following):
            needed += following
        for field in (field for field in needed if not found[field]):
            raise InputError(
                f"no column holds {field}: name it in dataset.columns. "
                f"The columns are {some(header)}"
            )
        self.observations, self.actions = observations, actions
        self.found = {field: names for field, names in found.items() if names}
        used = dict.fromkeys(name for names in found.values() for name in names)
        self._unused = [name for name in dict.fromkeys(header) if name not in used]
        return Choice(list(used), self.watched, "episode" in self.missing)

    def doubt_of_propensity(self) -> str | None:
        """Without it, an estimate would silently assume much more."""
        if "propensity" in self.found | self._mapping:
            return None
        for name in filter(_OF_CHANCE.search, self._unused):
            return (
                f"{name} may hold the probability of each action: if so, set "
                "dataset.columns.propensity to it, and otherwise to []"
            )
        return None

    def describe(self) -> list[str]:
        taken = [
            field if names == [field] else f"{field} from {some(names, 4)}"
            for field, names in self.found.items()
        ]
        unused = [f"columns that no field takes: {some(self._unused)}"] if self._unused else []
        return [f"fields: {'; '.join(taken)}", *unused]

    def _parts(self, header: Sequence[str]) -> tuple[list[str], list[str]]:
        """Those of the environment's spaces, or else of the mapping, or else of the header."""

        def parts(root: str, index: int) -> list[str]:
            if self._agent:
                return list(spaces.named_parts(self._agent[index], root))
            if mapped := sorted(each for each in self._mapping if each.startswith(f"{root}.")):
                return mapped
            if root in self._mapping or self._find(root, header):
                return [root]
            own = (re.sub(r"[_.\[]\d+\]?$", "", n) for n in header if n.startswith(f"{root}."))
            return sorted(set(own)) or [root]

        return parts(OBSERVATION, 0), parts(ACTION, 1)

    def _check_mapping(self, observations: list[str], actions: list[str]) -> list[str]:
        """Returns all fields."""
        fields = [*observations, *actions, *_following(observations), *SCALARS]
        for field, names in self._mapping.items():
            if field not in fields:
                hint = suggestion(field, fields) or f"; there are {some(fields)}"
                raise InputError(f"dataset.columns: there is no field {field}{hint}")
            if field in SCALARS and field != "episode" and len(names) > 1:
                raise InputError(f"dataset.columns: {field} takes one column")
        return fields

    def _find(self, field: str, header: Sequence[str]) -> list[str]:
        if field in self._mapping:
            for name in (name for name in self._mapping[field] if not _named(name, header)):
                hint = suggestion(name, header) or f"; the columns are {some(header)}"
                raise InputError(f"there is no column {name} for {field}{hint}")
            return [_named(name, header)[0] for name in self._mapping[field]]
        if (whole := _named(field, header)) or field in SCALARS:
            return whole
        pattern = re.compile(rf"{re.escape(field)}[_.\[]?(\d+)\]?", re.IGNORECASE)
        numbered = [(int(match[1]), name) for name in header if (match := pattern.fullmatch(name))]
        numbers = {number for number, _ in numbered}
        for gap in sorted({number + 1 for number in numbers} - numbers)[:-1]:
            raise InputError(
                f"the columns of {field} skip the number {gap}: list them in dataset.columns"
            )
        return [_named(name, header)[0] for _, name in sorted(numbered)]


def _named(name: str, header: Sequence[str]) -> list[str]:
    """At most one. Case counts only where it tells two columns apart."""
    found = [each for each in header if each == name]
    found = found or [each for each in header if each.casefold() == name.casefold()]
    if len(found) > 1:
        raise InputError(f"two columns are named {name}")
    return found


def _listed(field: str, names: Any) -> list[str]:
    listed = names if isinstance(names, list) else [names]
    if not all(type(name) in (str, int) for name in listed):
        raise InputError(f"dataset.columns: {field} must be a column's name, or a list of names")
    return list(map(str, listed))


def _following(observations: Sequence[str]) -> list[str]:
    return [f"next_{field}" for field in observations]


def some(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f"{name:.60}" for name in names[:most]) + more
