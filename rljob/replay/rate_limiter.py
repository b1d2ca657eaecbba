"""Holding the replay ratio."""

import sys

from rljob.replay.buffer import Replay

# A trained policy forgets on a replay as small as a new one can start from.
_REFILL_FACTOR = 10


class RateLimiter:
    """Says when an update is due.

    While updates are due the learner takes no unroll and grants no credit, so actors that are
    ahead wait. While none is, the learner waits. A replay's first `starts` steps earn no update,
    nor do those that refill one which was lost in a restart.
    """

    def __init__(self, replay: Replay, ratio: float, starts: int) -> None:
        self._replay, self.wanted_ratio, self._starts = replay, ratio, starts
        self._held = 0
        self.env_steps = 0
        """Since learning started."""
        self.updates = self._trained_steps = 0
        # A balance rather than a quotient, so that a new ratio is not applied to the past.
        self._owed = 0.0

    def due(self, batch_size: int) -> int:
        """How many updates are. With a ratio of 0, it is any number."""
        if self._owed < 0 or self._replay.env_steps < self._starts or not self._replay.ready:
            return 0
        return int(self._owed // batch_size) + 1 if self.wanted_ratio else sys.maxsize

    @property
    def refilling(self) -> bool:
        """No update follows these steps, so a network's scales must not move with them."""
        return self.updates > 0 and self._replay.env_steps < self._starts

    @property
    def ratio(self) -> float:
        """Trained steps per env step since learning started."""
        return self._trained_steps / max(1, self.env_steps)

    def count_added(self, steps: int) -> None:
        """Call after the replay has taken an actor's steps. A dataset's earn no update."""
        earning = max(0, min(steps, self._replay.env_steps - self._starts))
        self.env_steps += earning
        self._owed += self.wanted_ratio * earning

    def count_updates(self, count: int, trained_steps: int) -> None:
        """Call it after updates, with the steps that all of them trained on."""
        self.updates += count
        self._trained_steps += trained_steps
        self._owed = self._owed - trained_steps if self.wanted_ratio else 0

    def state_dict(self) -> dict[str, float]:
        """What a checkpoint holds of it."""
        return {
            "env_steps": self.env_steps,
            "updates": self.updates,
            "trained_steps": self._trained_steps,
            "owed": self._owed,
            "held": max(self._held, self._replay.env_steps),
        }

    def load_state_dict(self, state: dict[str, float]) -> None:
        """Takes what `state_dict` gave."""
        self.env_steps, self.updates = int(state["env_steps"]), int(state["updates"])
        self._trained_steps = int(state["trained_steps"])
        self._owed = state["owed"] if self.wanted_ratio else 0
        self._held = min(int(state["held"]), self._replay.capacity)
        self._starts = max(self._starts, min(self._held, _REFILL_FACTOR * self._starts))
