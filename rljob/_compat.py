"""The modules and names that an earlier release's manual gave, which keep working."""

import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any

_MOVED = {
    "rljob.body": {"Body": "rljob.policies.connectors:PolicyConnectors"},
    "rljob.brain": {
        "Body": "rljob.policies.connectors:PolicyConnectors",
        "Brain": "rljob.policies.torch_policy:TorchPolicy",
    },
    "rljob.policy": {
        "Policy": "rljob.policies.policy:Policy",
        "load_brains": "rljob.policies.policy:load_torch_policies",
    },
}


def install() -> None:
    """Makes the old modules importable. Each imports torch only when one of its names is used."""
    for name in _MOVED:
        sys.modules[name] = module = ModuleType(name)
        vars(module).update(__getattr__=partial(_find, name), __all__=list(_MOVED[name]))
        setattr(sys.modules["rljob"], name.removeprefix("rljob."), module)


def _find(module: str, name: str) -> Any:
    if name not in _MOVED[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, _, today = _MOVED[module][name].partition(":")
    return getattr(importlib.import_module(home), today)
