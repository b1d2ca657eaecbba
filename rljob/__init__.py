"""Distributed reinforcement learning as a Kubernetes resource."""

from typing import TYPE_CHECKING

from rljob import _compat
from rljob._runtime import lazy
from rljob.errors import InputError

if TYPE_CHECKING:
    from rljob.policies.policy import Policy
    from rljob.storage.runs import make_env

__all__ = ["InputError", "Policy", "make_env"]

_compat.install()

# The operator and `rljob validate` run without torch.
__getattr__ = lazy.exports(
    __name__, {"Policy": "rljob.policies.policy", "make_env": "rljob.storage.runs"}
)
