"""Distributed reinforcement learning as a Kubernetes resource."""

from typing import TYPE_CHECKING

from rljob._runtime import lazy
from rljob.callbacks import Callback, Training
from rljob.errors import InputError, TrainingError

if TYPE_CHECKING:
    from rljob._runtime.user_code.trust import trust
    from rljob.experiments.analysis.compare import compare
    from rljob.experiments.analysis.plot import plot
    from rljob.experiments.api.cluster import ClusterJob, submit
    from rljob.experiments.api.run import Run
    from rljob.experiments.api.training import train, tune
    from rljob.experiments.sb3.models import from_sb3
    from rljob.experiments.search.search import Search
    from rljob.policies.playing.policy import Policy
    from rljob.spec import RLJob
    from rljob.storage.runs import make_env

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
    "from_sb3",
    "make_env",
    "plot",
    "submit",
    "train",
    "trust",
    "tune",
]

# The operator and `rljob validate` run without torch, and `--help` without pydantic.
__getattr__ = lazy.exports(
    __name__,
    {
        "Policy": "rljob.policies.playing.policy",
        "RLJob": "rljob.spec",
        "make_env": "rljob.storage.runs",
        "trust": "rljob._runtime.user_code.trust",
        "Run": "rljob.experiments.api.run",
        "Search": "rljob.experiments.search.search",
        **dict.fromkeys(("train", "tune"), "rljob.experiments.api.training"),
        "compare": "rljob.experiments.analysis.compare",
        "from_sb3": "rljob.experiments.sb3.models",
        "plot": "rljob.experiments.analysis.plot",
        **dict.fromkeys(("ClusterJob", "submit"), "rljob.experiments.api.cluster"),
    },
)
