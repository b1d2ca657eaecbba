"""Each actor's slot, which seeds it, and its rank among the actors of all learners."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence

from rljob.spec.sections.groups import UNGROUPED
from rljob_learner.actors.streams.session import ActorSession


class Slots(dict[ActorSession, int]):
    """Those of one of several `learners`, no two of which have a slot in common.

    Each of the `groups` has slots of its own, so that a run repeats whichever group comes first.
    """

    def __init__(
        self, learner: int = 0, learners: int = 1, groups: Sequence[str] = (UNGROUPED,)
    ) -> None:
        self.learner, self.learners, self._groups = learner, learners, groups
        self.sizes = dict.fromkeys(groups, 0)
        """How many actors of each group this learner has."""
        self.most_uses = 0
        """Of any one slot, of any learner."""
        self.changes = 0
        """How often an actor has joined or left."""
        self._first_restart = 0
        """Above those of the run's earlier learners, so that no actor repeats another's seed."""
        self._free: dict[str, list[int]] = {group: [] for group in groups}
        self._uses: Counter[int] = Counter()
        self._ranks: dict[ActorSession, int] = {}
        self.before = self._elsewhere = 0
        """How many actors the learners of lower rank have, and all the others."""

    @property
    def total(self) -> int:
        """With the other learners' actors."""
        return len(self) + self._elsewhere

    def assign(self, session: ActorSession) -> tuple[int, int]:
        """Gives its group's lowest free slot, and a count of restarts that it has never had.

        One with a seat gets that seat's slot, so that an `index` always meets the same seed.
        """
        group, free = session.group, self._free[session.group]
        number = session.seat - 1 if session.seat else self.sizes[group]
        slot = (
            self.learner + (number * len(self._groups) + self._groups.index(group)) * self.learners
        )
        slot = self[session] = heapq.heappop(free) if free and not session.seat else slot % 2**32
        self.sizes[group] += 1
        restart = self._first_restart + self._uses[slot]
        self._uses[slot] += 1
        self.most_uses = max(self.most_uses, self._uses[slot])
        self._changed()
        return slot, restart

    def release(self, session: ActorSession) -> None:
        heapq.heappush(self._free[session.group], self.pop(session))
        self.sizes[session.group] -= 1
        self._changed()

    def has_had(self, group: str) -> bool:
        return bool(self.sizes[group] or self._free[group])

    def by_rank(self) -> list[ActorSession]:
        return sorted(self, key=self.__getitem__)

    def rank(self, session: ActorSession) -> int:
        """Among this learner's actors."""
        if not self._ranks:
            self._ranks = {each: rank for rank, each in enumerate(self.by_rank())}
        return self._ranks[session]

    def count_others(self, sizes: Sequence[int]) -> None:
        """Takes each learner's number of actors."""
        self.before, self._elsewhere = sum(sizes[: self.learner]), sum(sizes) - sizes[self.learner]

    def state_dict(self) -> dict[str, int]:
        return {"restarts": self._first_restart + self.most_uses + 1}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self._first_restart = state["restarts"]

    def _changed(self) -> None:
        self._ranks.clear()
        self.changes += 1
