"""Changing weights that lie in one vector: optimisers, targets, and means over learners."""

from rljob.optim.optimizer import Optimizer, gradients
from rljob.optim.targets import Target

__all__ = ["Optimizer", "Target", "gradients"]
