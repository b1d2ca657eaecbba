"""The actors that are connected to this learner."""

import heapq
import logging
import math
import queue
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rljob.algorithms import Update
from rljob_learner.actors.context import RunContext
from rljob_learner.actors.failures import ActorFailures
from rljob_learner.actors.flow_control import EVALUATION, FlowController
from rljob_learner.actors.session import ActorSession, Arrived, Evaluated, Event, Failed, Joined
from rljob_learner.distributed.group import Group
from rljob_learner.evaluation.cohorts import CohortQueue
from rljob_learner.sources.base import EnvSpec, Experience
from rljob_learner.trainer import Trainer
from rljob_learner.weights.publisher import WeightsPublisher
from rljob_learner.weights.snapshot import Snapshot
from rljob_proto.messages import Evaluate, Redirect

log = logging.getLogger(__name__)

# Time for the actors that were sent elsewhere to be counted there.
_MOVE_SECONDS = 2
_SILENT_SECONDS = 60


class _Served(NamedTuple):
    """The run that the actors work for."""

    context: RunContext
    trainer: Trainer
    publisher: WeightsPublisher
    group: Group
    flow: FlowController[ActorSession]


class ActorPool:
    """The transport's thread puts `events`, and everything else runs on the learner's."""

    def __init__(self) -> None:
        self.events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self.failures = ActorFailures()
        self.queue: deque[Arrived] = deque()
        """First in, first out. Credit bounds it."""
        self.evaluations: deque[Evaluated] = deque()
        self.first_restart = 0
        """Above those of the run's earlier learners, so that no actor repeats another's seed."""
        self.most_uses = 0
        """Of any one slot, of any learner."""
        self.changes = 0
        """How often an actor has joined or left."""
        self.evaluator: ActorSession | None = None
        """The actor that was last asked for an evaluation."""
        self._served: _Served | None = None
        self._early: dict[ActorSession, Joined] = {}
        """The actors that wait for the run to begin."""
        self._standby: dict[ActorSession, Joined] = {}
        """Those that the replay or a round has no room for."""
        self._cohorts = CohortQueue()
        self._slots: dict[ActorSession, int] = {}
        self._free_slots: list[int] = []
        self._uses: Counter[int] = Counter()
        self._ranks: dict[ActorSession, int] = {}
        self._before = self._elsewhere = 0
        """How many actors the learners of lower rank have, and all the others."""
        self._moved_at = self._offered_at = -math.inf
        self._heard_at = time.monotonic()
        self._warned_of_late_rewards = False

    def __len__(self) -> int:
        return len(self._slots)

    def __contains__(self, session: ActorSession) -> bool:
        return session in self._slots

    @property
    def slots(self) -> Mapping[ActorSession, int]:
        return self._slots

    @property
    def agents(self) -> int:
        """In each environment."""
        return len(self._run.context.env.agents)

    def by_rank(self) -> list[ActorSession]:
        return sorted(self._slots, key=self._slots.__getitem__)

    @property
    def total(self) -> int:
        """With the other learners' actors."""
        return len(self) + self._elsewhere

    @property
    def lends_environments(self) -> bool:
        """Whether each actor has one environment, which an evaluation takes from training."""
        return self._run.context.welcome.envs == 1

    @property
    def next_restart(self) -> int:
        return self.first_restart + self.most_uses + 1

    @property
    def env_spec(self) -> EnvSpec | None:
        """As the first actor that waits for the run describes it."""
        return next((joined.env for joined in self._early.values()), None)

    def open(
        self, context: RunContext, trainer: Trainer, publisher: WeightsPublisher, group: Group
    ) -> None:
        flow = FlowController[ActorSession](context.credit_window(trainer.paced))
        self._served = _Served(context, trainer, publisher, group, flow)
        early, self._early = self._early, {}
        for joined in early.values():
            self._admit(joined)

    def close(self) -> None:
        """The actors say hello again, as they would to a new learner."""
        standby, self._standby = self._standby, {}
        for session in [*self._slots, *standby]:
            self._redirect(session, "")
        self._served, self.most_uses = None, 0
        for each in (self.queue, self.evaluations, self._free_slots, self._uses):
            each.clear()

    def after(self, update: Update | None) -> None:
        self.poll(0)
        if (inference := self._run.context.inference) and inference.error:
            raise inference.error

    def poll(self, timeout: float) -> None:
        """Handles all the events that have come, after waiting up to `timeout` for the first."""
        while timeout or not self.events.empty():
            try:
                event = self.events.get(timeout=timeout)
            except queue.Empty:
                return self._warn_if_silent()
            timeout, self._heard_at = 0, time.monotonic()
            self._handle(event)

    def grant_credit(self) -> None:
        """Weights go only with credit, so never to an actor that is idle."""
        context, trainer, publisher, _, flow = self._run
        if trainer.budget.spent:
            return
        snapshot, scheduled = publisher.latest, trainer.scheduled()
        if context.inference:
            context.inference.serve(snapshot, min(len(self), flow.window.size), scheduled)
        for session in flow.grant(len(self.queue), snapshot.version):
            session.grant(snapshot, self._before + self._rank(session), self.total, scheduled)

    def grant(self, session: ActorSession, together: int) -> None:
        """One credit outside the window, for an actor that collects with as many others."""
        context, trainer, publisher, _, flow = self._run
        snapshot, scheduled = publisher.latest, trainer.scheduled()
        if context.inference:
            context.inference.serve(snapshot, together, scheduled)
        flow.charge(session)
        session.grant(snapshot, self._before + self._rank(session), self.total, scheduled)

    def take(self, arrived: Arrived) -> Experience:
        """Call it once for each that was in `queue`."""
        session, experience, starts, last_credit, *_ = arrived
        self._run.flow.consumed(session, last_credit)
        if not (stats := self._run.context.stats).rewarded:
            stats.rewarded = any(unroll.reward.any() for unroll in experience.unrolls.values())
        if session not in self._slots or experience.stream != session.number:
            return experience
        returns = experience.episodes[self._run.context.judged].returns
        return experience._replace(cohorts=self._cohorts.add(experience.stream, returns, starts))

    def least_busy(self, turn: int) -> ActorSession:
        """Equals take turns by their slots, and not by the order of arrivals, so a run repeats."""
        load = self._run.flow.load
        return min(
            self._slots, key=lambda each: (load(each), (self._rank(each) - turn) % len(self))
        )

    def evaluate(self, session: ActorSession, snapshot: Snapshot, asked: Evaluate) -> None:
        """Has the actor play those weights. Its result will be in `evaluations`."""
        if inference := self._run.context.inference:
            inference.serve_evaluation(snapshot, asked.explore)
        self.evaluator = session
        self._run.flow.add_work(session, EVALUATION)
        session.evaluate(snapshot, asked)

    def dismiss(self, session: ActorSession) -> None:
        """Its evaluation is no longer wanted. If it ever ends, the actor says hello again."""
        self._redirect(session, "")

    def balance(self, sizes: Sequence[int], seconds: float) -> None:
        """Takes each learner's number of actors. The fullest sends some to the emptiest."""
        group, most, fewest = self._run.group, max(sizes), min(sizes)
        self._before, self._elsewhere = sum(sizes[: group.rank]), sum(sizes) - sizes[group.rank]
        if self._standby and fewest < len(self) and seconds - self._offered_at > _MOVE_SECONDS:
            self._offered_at = seconds
            for session in list(self._standby)[: len(self) - fewest]:
                del self._standby[session]
                self._redirect(session, group.addresses[sizes.index(fewest)])
        if most - fewest > 1 and seconds - self._moved_at > _MOVE_SECONDS:
            self._moved_at = seconds
            if sizes.index(most) == group.rank:
                movable = [session for session in self._slots if not session.evaluating]
                for session in movable[: (most - fewest) // 2]:
                    self._redirect(session, group.addresses[sizes.index(fewest)])

    @property
    def _run(self) -> _Served:
        assert self._served is not None
        return self._served

    def _handle(self, event: Event) -> None:
        run = self._served
        self.failures.follow(event, run.trainer.budget.env_steps if run else None)
        match event:
            case Failed():
                pass
            case Joined(session) if run is None:
                self._early[session] = event
            case Joined():
                self._admit(event)
            case _ if run is None or event.session.context is not run.context:
                # It left before the run began, or spoke before the learners met again.
                self._early.pop(event.session, None)
                self._standby.pop(event.session, None)
            case Arrived(session):
                run.flow.add_work(session, -1)
                self.queue.append(event)
                self._cohorts.forget(event.broken_stream)
                if event.dropped_rewards and not self._warned_of_late_rewards:
                    self._warn_of_late_rewards()
            case Evaluated(session) if session in self._slots:
                run.flow.add_work(session, -EVALUATION)
                self.evaluations.append(event)
            case _:
                self._remove(event.session)

    def _warn_of_late_rewards(self) -> None:
        self._warned_of_late_rewards = True
        log.warning(
            "the game rewards agents after their last step, which trains nothing while "
            "environment.lateRewards is false"
        )

    def _admit(self, joined: Joined) -> None:
        session, (context, trainer, _, group, flow) = joined.session, self._run
        if joined.env[:2] != context.env[:2]:
            return session.refuse("its agents or spaces differ from those of the job's first actor")
        if len(self) + 1 > max(1, context.most_actors):
            return self._stand_by(joined)
        unused = group.rank + len(self._uses) * group.size
        slot = self._slots[session] = (
            heapq.heappop(self._free_slots) if self._free_slots else unused
        )
        restart = self.first_restart + self._uses[slot]
        session.welcome(context, slot, restart, trainer)
        self._uses[slot] += 1
        self.most_uses = max(self.most_uses, self._uses[slot])
        self._ranks.clear()
        self.changes += 1
        flow.add(session)
        log.info("%s joined in slot %d", session.name, slot)

    def _remove(self, session: ActorSession) -> None:
        if session in self._slots:
            heapq.heappush(self._free_slots, self._slots.pop(session))
            self._ranks.clear()
            self.changes += 1
            self._run.flow.remove(session)
            self._cohorts.forget(session.number)
            log.info("%s left", session.name)
            if self._standby:
                self._admit(self._standby.pop(next(iter(self._standby))))

    def _stand_by(self, joined: Joined) -> None:
        if not self._standby:
            log.warning(
                "there is room for %d actors, so any more stand by until one leaves: raise %s, "
                "or lower actors.envsPerActor",
                len(self),
                self._run.context.limited_by,
            )
        self._standby[joined.session] = joined

    def _redirect(self, session: ActorSession, address: str) -> None:
        session.send(Redirect(address))
        self._remove(session)

    def _rank(self, session: ActorSession) -> int:
        if not self._ranks:
            self._ranks = {each: rank for rank, each in enumerate(self.by_rank())}
        return self._ranks[session]

    def _warn_if_silent(self) -> None:
        if time.monotonic() - self._heard_at >= _SILENT_SECONDS:
            self._heard_at = time.monotonic()
            log.warning("nothing has come for a minute from the %d actors connected", len(self))
