"""The modules and names that an earlier release's manual gave, which keep working."""

import sys
from types import ModuleType

from rljob._runtime import lazy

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
        vars(module).update(
            __getattr__=lazy.exports(name, _MOVED[name]), __all__=list(_MOVED[name])
        )
        setattr(sys.modules["rljob"], name.removeprefix("rljob."), module)
