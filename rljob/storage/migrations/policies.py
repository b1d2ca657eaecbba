"""`policy.json`, and the notes beside a policy's weights."""

from collections.abc import Mapping
from typing import Any

FORMAT_VERSION = 2

# Format 1 had one number for all of a policy's conventions. Each holds from this revision on.
_REVISIONS = {
    "normalizesQFeatures": 0,
    "standardizesTables": 1,
    "anyScale": 1,
    "anyBounds": 1,
    "smallMlpDefaults": 1,
    "takesRawInputs": 2,
    "learnsFreeChoices": 2,
    "usesTrainingMode": 2,
    "replaysRawObservations": 3,
}


def upgraded(description: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The policies of a `policy.json`."""
    policies: list[dict[str, Any]] = description["policies"]
    return list(map(from_format_1, policies)) if description["formatVersion"] == 1 else policies


def from_format_1(stored: Mapping[str, Any]) -> dict[str, Any]:
    policy = dict(stored)
    revision = policy.pop("revision", 0)
    return policy | {"conventions": {name: revision >= since for name, since in _REVISIONS.items()}}


def updates_of(notes: Mapping[str, str], of_last_row: int) -> int:
    """The first policies do not say, and are at most as far as their run's `progress.csv`."""
    return int(notes.get("updates") or of_last_row)
