"""Distributed reinforcement learning as a Kubernetes resource."""

from typing import TYPE_CHECKING

from rljob import _compat
from rljob._runtime import lazy
from rljob.callbacks import Callback, Training
from rljob.errors import InputError, TrainingError

if TYPE_CHECKING:
    from rljob._runtime.trust import trust
    from rljob.policies.policy import Policy
    from rljob.spec import RLJob
    from rljob.storage.runs import make_env
    from rljob_cli.api.cluster import ClusterJob, submit
    from rljob_cli.api.experiments import compare, plot, tune
    from rljob_cli.api.run import Run
    from rljob_cli.api.training import train
    from rljob_cli.tune.search import Search

__all__ = [
    "Callback",
    "ClusterJob",
    "InputError",
    "Policy",
    "RLJob",
    "Run",
    "Search",
    "Training",
    "TrainingError",
    "compare",
    "make_env",
    "plot",
    "submit",
    "train",
    "trust",
    "tune",
]

_compat.install()

# The operator and `rljob validate` run without torch, and only a caller loads the commands.
__getattr__ = lazy.exports(
    __name__,
    {
        "Policy": "rljob.policies.policy",
        "RLJob": "rljob.spec",
        "make_env": "rljob.storage.runs",
        "trust": "rljob._runtime.trust",
        "train": "rljob_cli.api.training",
        "Run": "rljob_cli.api.run",
        "Search": "rljob_cli.tune.search",
        **dict.fromkeys(("compare", "plot", "tune"), "rljob_cli.api.experiments"),
        **dict.fromkeys(("ClusterJob", "submit"), "rljob_cli.api.cluster"),
    },
)
