"""Experience replay inside the learner."""

from rljob.replay.buffer import Replay, Sample
from rljob.replay.rate_limiter import RateLimiter

__all__ = ["RateLimiter", "Replay", "Sample"]
