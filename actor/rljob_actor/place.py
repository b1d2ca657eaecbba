"""What an actor is told of where it runs."""

from collections.abc import Callable
from typing import NamedTuple


class Place(NamedTuple):
    heartbeat: Callable[[], None] = lambda: None
    """Is called whenever a simulator has answered."""
    beside_learner: bool = False
    """They share a machine."""
    in_learners_process: bool = False
    interrupted: Callable[[], bool] = lambda: False
    """In the learner's thread, a test must end before the learner can heed a signal."""
