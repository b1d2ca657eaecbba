"""Asking actors for evaluations, and holding their results.

A task is played by an actor of its own groups. While there is none, any other actor stands in.
"""

import logging
import time
from collections import deque

from rljob.spec.tasks import Task
from rljob_learner.actors.failures import ActorFailures
from rljob_learner.actors.flow_control import EVALUATION
from rljob_learner.actors.roster import Roster
from rljob_learner.actors.streams.session import ActorSession, Evaluated
from rljob_learner.weights.snapshot import Snapshot
from rljob_proto.messages import Evaluate

log = logging.getLogger(__name__)

# A group that could not stand in is asked again after this long, since the cause may pass.
_EXCUSED_SECONDS = 600


class Evaluations:
    def __init__(self, roster: Roster, failures: ActorFailures) -> None:
        context = roster.context
        self._inference, self._roster, self._flow = context.inference, roster, roster.flow
        self.slots, self.failures = roster.slots, failures
        self.agents = len(context.env.agents)
        """In each environment."""
        self.results: deque[Evaluated] = deque()
        self._standing_in: dict[int, tuple[ActorSession, Task]] = {}
        """By the `id` of each request that is still out."""
        self._excused: dict[tuple[str, str], float] = {}
        """Since when a group cannot play a task, by its name and the task's key."""
        self.obstacles: dict[tuple[str, ...], str] = {}
        """Why the last stand-in for some groups could not play."""

    @property
    def lends_environments(self) -> bool:
        """An evaluation takes an actor's environments from training."""
        has_one = self._roster.context.welcome.envs == 1
        return has_one or any(each.lends_environments for each in self.slots)

    def players(self, task: Task) -> list[ActorSession]:
        """By rank."""
        for request, (session, played) in list(self._standing_in.items()):
            if session not in self.slots:
                # Its environment may crash or hang there, and would take one actor after another.
                self._excuse(request, session, played, "it was lost while it played")
        ranked, since = self.slots.by_rank(), time.monotonic() - _EXCUSED_SECONDS
        return [each for each in ranked if each.group in task.groups] or [
            each for each in ranked if self._excused.get((each.group, task.key), since) <= since
        ]

    def is_hopeless(self, task: Task) -> bool:
        """No actor can stand in for it, and none of its own is to be expected."""
        is_expected = task.actors or any(map(self.slots.has_had, task.groups))
        return bool(self.slots) and not is_expected and not self.players(task)

    def least_busy(self, task: Task, turn: int) -> ActorSession:
        """Equals take turns by their slots, and not by the order of arrivals, so a run repeats."""
        players, loads = self.players(task), self._flow.loads
        return min(players[turn % len(players) :] + players, key=loads.__getitem__)

    def lacking(self) -> list[str]:
        """A group for each task that only its own actors can play, none of which is here."""
        absent = (groups for groups in self.obstacles if not any(map(self.slots.sizes.get, groups)))
        return [group for groups in absent for group in groups]

    def evaluate(
        self, session: ActorSession, snapshot: Snapshot, asked: Evaluate, task: Task
    ) -> Evaluate:
        """Has the actor play those weights. Its result in `results` holds what this returns."""
        if self._inference:
            self._inference.serve_evaluation(snapshot, asked.explore)
        is_own = session.group in task.groups
        environment = "" if is_own else task.environment.model_dump_json(by_alias=True)
        asked = asked._replace(environment=environment)
        if not is_own:
            self._standing_in[id(asked)] = session, task
        self._flow.add_work(session, EVALUATION)
        session.evaluate(snapshot, asked)
        return asked

    def put(self, evaluated: Evaluated) -> None:
        self._flow.add_work(evaluated.session, -EVALUATION)
        request = id(evaluated.asked)
        if evaluated.refusal and request in self._standing_in:
            self._excuse(request, *self._standing_in[request], evaluated.refusal)
        self._standing_in.pop(request, None)
        self.results.append(evaluated)

    def dismiss(self, session: ActorSession) -> None:
        """Its evaluation is no longer wanted. If it ever ends, the actor says hello again."""
        self._roster.redirect(session)

    def _excuse(self, request: int, session: ActorSession, task: Task, why: str) -> None:
        del self._standing_in[request]
        self._excused[session.group, task.key] = time.monotonic()
        self.obstacles[task.groups] = f"{session.name} could not stand in: {why}"
        absent = ", ".join(task.groups)
        log.warning(
            "no actor of %s is here to evaluate, and %s", absent, self.obstacles[task.groups]
        )
