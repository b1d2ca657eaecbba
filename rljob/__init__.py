"""Distributed reinforcement learning as a Kubernetes resource."""

import importlib
from typing import TYPE_CHECKING, Any

from rljob import _compat
from rljob.errors import InputError

if TYPE_CHECKING:
    from rljob.policies.policy import Policy
    from rljob.storage.runs import make_env

__all__ = ["InputError", "Policy", "make_env"]

_compat.install()

# Imported on first use: the operator and `rljob validate` run without torch.
_HOMES = {"Policy": "rljob.policies.policy", "make_env": "rljob.storage.runs"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rljob' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
