"""The interfaces that every algorithm implements, yours included."""

from rljob.algorithms.base import Acting, Algorithm, Learning, Update
from rljob.algorithms.traced import TracedLearning
from rljob.data.batches import Batches
from rljob.data.unroll import Unroll

__all__ = ["Acting", "Algorithm", "Batches", "Learning", "TracedLearning", "Unroll", "Update"]
