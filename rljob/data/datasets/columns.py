"""Which of a table's columns hold each field of a step."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rljob import spaces
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError, suggestion

SCALARS = ("episode", "step", "reward", "terminated", "truncated")
OBSERVATION, ACTION, NEXT = "observation", "action", "next_observation"

# Ignoring one of these would quietly join all episodes into one.
_LIKELY_NAMES = {
    "episode": ("episode_id", "episodes", "eps_id", "trajectory", "trajectory_id"),
    "step": ("step_id", "timestep", "time_step"),
    "terminated": ("done", "dones", "terminal", "terminals", "terminations", "terminateds"),
    "truncated": ("timeout", "timeouts", "truncations", "truncateds"),
}


class Columns:
    """A field is in the columns that `mapping` gives it, in one of its name, or in numbered ones.

    A part of a nested space is a field of its own, such as `observation.stock`.
    """

    def __init__(
        self, mapping: Mapping[str, Any], agent: AgentSpaces | None, rewarded: bool
    ) -> None:
        self._mapping = {field: _listed(field, names) for field, names in mapping.items()}
        self.observations, self.actions = (
            list(spaces.named_parts(agent[index], root))
            if agent
            else sorted(each for each in mapping if each.startswith(f"{root}.")) or [root]
            for index, root in enumerate((OBSERVATION, ACTION))
        )
        self.next_observations = [f"next_{field}" for field in self.observations]
        self._required = [*self.observations, *self.actions, *(["reward"] if rewarded else [])]
        self._fields = [*self.observations, *self.actions, *self.next_observations, *SCALARS]
        for field, names in self._mapping.items():
            if field not in self._fields:
                hint = suggestion(field, self._fields) or f"; there are {_some(self._fields)}"
                raise InputError(f"dataset.columns: there is no field {field}{hint}")
            if field in SCALARS and len(names) > 1:
                raise InputError(f"dataset.columns: {field} takes one column")
        self.found: dict[str, list[str]] = {}
        """By field, in the file that `select` saw last."""

    def select(self, header: Sequence[str]) -> list[str]:
        found = {field: self._find(field, header) for field in self._fields}
        needed = [*self._required]
        if any(found[field] for field in self.next_observations):
            needed += self.next_observations
        for field in (field for field in needed if not found[field]):
            raise InputError(
                f"no column holds {field}: name it in dataset.columns. "
                f"The columns are {_some(header)}"
            )
        self.found = {field: names for field, names in found.items() if names}
        used = list(dict.fromkeys(name for names in found.values() for name in names))
        for field, likely in _LIKELY_NAMES.items():
            unused = (name for name in header if name.casefold() in likely and name not in used)
            for name in () if found[field] or field in self._mapping else unused:
                raise InputError(
                    f"the column {name} may be {field}: set dataset.columns.{field} to {name}, "
                    "or to [] if it is not"
                )
        return used

    def _find(self, field: str, header: Sequence[str]) -> list[str]:
        if field in self._mapping:
            for name in (name for name in self._mapping[field] if not _named(name, header)):
                hint = suggestion(name, header) or f"; the columns are {_some(header)}"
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


def _some(names: Sequence[str]) -> str:
    return ", ".join(f"{name:.40}" for name in names[:20]) + (", ..." if len(names) > 20 else "")
