"""What an actor is told of where it runs."""

from collections.abc import Callable
from typing import NamedTuple

from rljob.usage.meter import Requests


class Place(NamedTuple):
    heartbeat: Callable[[], None] = lambda: None
    """Is called whenever a simulator has answered."""
    beside_learner: bool = False
    """They share a machine."""
    in_learners_process: bool = False
    shares_imports: bool = True
    """A new process would get the same environment from its name, so workers may run that."""
    interrupted: Callable[[], bool] = lambda: False
    """In the learner's thread, a test must end before the learner can heed a signal."""
    seat: int = 0
    """Its number among the job's actors, where no operator gives out the values of `index`."""
    requests: Requests | None = None
    """What its process has been given, if it has one of its own."""
