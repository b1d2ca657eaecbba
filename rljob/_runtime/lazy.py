"""Exporting a name without importing it, so that torch is loaded only where it is used."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def exports(module: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`. Each home is `module`, or `module:name` for another name."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, own_name = homes[name].partition(":")
        return getattr(importlib.import_module(home), own_name or name)

    return find
