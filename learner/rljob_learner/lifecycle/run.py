"""The one place where the training loop's parts meet: it builds them, and passes values on."""

from collections.abc import Callable
from functools import partial

from rljob.execution import Executor
from rljob.policies.training import devices
from rljob.spec.outcome import Result
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob_learner import loop
from rljob_learner.actors.inference.server import InferenceServer
from rljob_learner.actors.lobby import Lobby
from rljob_learner.actors.pool import ActorPool
from rljob_learner.actors.slots import Slots
from rljob_learner.actors.streams.context import RunContext
from rljob_learner.checkpoints import restore
from rljob_learner.checkpoints.manager import CheckpointManager, Stateful
from rljob_learner.checkpoints.replay_files import Replays
from rljob_learner.distributed.group import Group
from rljob_learner.evaluation.best_policy import BestPolicy
from rljob_learner.evaluation.early_stopping import EarlyStopping
from rljob_learner.evaluation.periodic import Finished, PeriodicEvaluation
from rljob_learner.evaluation.snapshots import Snapshots
from rljob_learner.evaluation.target import Target
from rljob_learner.evaluation.testing import Tester
from rljob_learner.lifecycle import stopping
from rljob_learner.lifecycle.startup import Start
from rljob_learner.sources import dataset
from rljob_learner.sources.actors import from_actors
from rljob_learner.sources.rounds import RoundSource
from rljob_learner.storage.records import Provenance
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.telemetry.health import HealthMonitor
from rljob_learner.telemetry.progress import ProgressReporter
from rljob_learner.telemetry.recordings.recordings import Recordings
from rljob_learner.telemetry.tracking.tracking import Tracking
from rljob_learner.training.callbacks import Callbacks
from rljob_learner.training.lockstep import LockstepTrainer
from rljob_learner.training.schedules import Schedules
from rljob_learner.training.self_play.opponent_pool import OpponentPool
from rljob_learner.training.status import Status
from rljob_learner.training.trainer import Trainer
from rljob_learner.weights.publisher import WeightsPublisher


class Run:
    """Making one only builds parts. `begin` restores them and writes, and `train` runs the loop."""

    def __init__(
        self,
        start: Start,
        folder: RunFolder,
        group: Group,
        lobby: Lobby,
        heartbeat: Callable[[], bool],
    ) -> None:
        self.start, self.group, self._folder, self._lobby = start, group, folder, lobby
        self.spec, self.device = start.job.spec, devices.describe(start.device)
        spec, policies, stopwatch = self.spec, start.policies, lobby.stopwatch
        trained = (policy for policy in policies.values() if not policy.spec.frozen)
        in_rounds = any(policy.algorithm.learning.synchronous for policy in trained)
        at_once, offline = bool(lobby.before_waiting) or in_rounds, spec.algorithm.is_offline
        self.executor = Executor.for_job(
            spec, start.device, at_once or offline, heartbeat, warns=group.is_leader
        )
        rounded = start.env.integer_attributes
        schedules = Schedules(spec.schedules or (), spec.algorithm.settings, rounded)
        kind = LockstepTrainer if group.size > 1 else Trainer
        self.trainer = trainer = kind(spec, policies, schedules, self.executor, stopwatch, group)
        self.budget, self.stats = budget, stats = trainer.budget, trainer.stats
        self.publisher = WeightsPublisher(
            policies, spec.learner.max_weights_age, stopwatch, at_once, collects=not offline
        )

        self.callbacks = Callbacks((group.is_leader and spec.callbacks) or (), trainer, folder)
        self.opponents = None
        if spec.self_play and stats.standings:
            self.opponents = OpponentPool(spec.self_play, trainer.policies, stats.standings)
        self.slots = Slots(group.rank, group.size, list(spec.actors.sizes()))
        self.target = Target(spec.stop)
        policy_specs = [policy.spec for policy in policies.values()]
        self.best = BestPolicy(spec, policy_specs, folder, self.publisher)
        self.snapshots = Snapshots(spec, policy_specs, folder, self.publisher, self.best)

        self.reporter = ProgressReporter(budget, stats, stopwatch)
        advice = {name: learning.advice for name, learning in trainer.learnings.items()}
        self.health = HealthMonitor(spec, stats, advice, start.has_trained)
        self.tracking = Tracking(start.job, folder.root)
        self.recordings = None
        if group.is_leader and spec.evaluation and spec.evaluation.record:
            self.recordings = Recordings(start.job, policy_specs, folder, self.tracking)

        self.replays = Replays(trainer.learnings, folder.root, group.rank)
        checkpointed: dict[str, Stateful | None] = {
            "training": trainer,
            "dataset": start.dataset,
            "scores": stats,
            "opponents": self.opponents,
            "callbacks": self.callbacks,
            "target": self.target,
            "actors": self.slots,
            "tracking": self.tracking,
        }
        self.checkpoints = CheckpointManager(spec.checkpoint, folder, checkpointed)
        self.inference: InferenceServer | None = None

    def begin(self, interrupt: stopping.Interrupt) -> loop.Source:
        """Returns what feeds the loop."""
        if self.start.checkpoint:
            self._restore(self.start.checkpoint)
        if self.opponents:
            self.opponents.after(self.trainer.status())
        source = self._open_source(interrupt)
        if self.group.is_leader:
            self.tracking.start(self.start.has_trained)
            self._folder.begin(self.start.job)
            self._provenance = Provenance(self._folder.root, self.budget.env_steps, self.device)
            self._provenance.add_actors(each.provenance for each in self.slots)
            self._folder.writer.submit(runs.PROVENANCE, self._provenance.write)
        self._save_if_due(self.trainer.status())
        self.budget.start_clock()
        self.reporter.start()
        return source

    def train(self, source: loop.Source, interrupt: stopping.Interrupt, *more: loop.Hook) -> Result:
        trainer, lobby = self.trainer, self._lobby
        judge = self._early_stopping() if self.group.is_leader else None
        stop = partial(stopping.own_result, self.budget, judge, lobby.failures, interrupt)
        if isinstance(trainer, LockstepTrainer) and lobby.pool:
            stop = partial(stopping.agreed_result, stop, trainer, self.target, lobby.pool)
        hooks: list[loop.Hook] = [lobby.after]
        hooks += [self.opponents.after] if self.opponents else []
        hooks += [judge.after, self.best.after, self.snapshots.after] if judge else []
        hooks += [self._save_if_due, self.callbacks.after, self._report_if_due, *more]
        return loop.train(source, trainer, self.publisher, hooks, stop)

    def save(self) -> None:
        """Raises TrainingError rather than save weights that are not finite."""
        self.publisher.flush(self.trainer)
        self.checkpoints.save(restore.header(self.spec, self.start.env, self.start.policies))

    def report(self, last: bool = False) -> None:
        trainer, pool = self.trainer, self._lobby.pool
        status, metrics = trainer.status(), trainer.metrics()
        queue = len(pool.unrolls) if pool else 0
        row = self.reporter.report(status, metrics, self.slots.total, queue)
        if self.group.is_leader:
            row = self.callbacks.after_report(row | trainer.columns())
            self._folder.add_row(row, last)
            self.tracking.add(row)
            self.health.check(status, metrics, trainer.scheduled())
            if self._provenance.add_actors(each.provenance for each in self.slots):
                self._folder.writer.submit(runs.PROVENANCE, self._provenance.write)
        self._folder.write_log()

    def close(self) -> None:
        self.executor.close()
        if self.recordings:
            self.recordings.close()

    def _restore(self, checkpoint: restore.Checkpoint) -> None:
        source, budget = Folder(checkpoint.source), self.budget
        if checkpoint.source != str(self._folder.root):
            checkpoint.state.pop("tracking", None)  # A tracker shows it as a run of its own.
        self.checkpoints.load(checkpoint)
        checkpoint.state.clear()  # Or its copy of every tensor would last as long as the run.
        self.replays.restore(source, budget.env_steps)
        if self.group.is_leader:
            self._folder.carry_on(source, budget.seconds, budget.env_steps)
            self.best.restore(source)
            self.snapshots.carry_on(budget.env_steps)
        if self.recordings:
            self.recordings.carry_on(budget.env_steps)

    def _open_source(self, interrupt: stopping.Interrupt) -> loop.Source:
        """Actors are let in once a dataset has set the statistics that they are sent."""
        spec, start, trainer, lobby = self.spec, self.start, self.trainer, self._lobby
        sampler = start.dataset and dataset.use(start.dataset, spec, trainer, interrupt.check)
        self.publisher.publish(trainer)
        if spec.environment:
            context = RunContext(
                spec, start.env, start.policies, start.device, start.precision, self.opponents
            )
            self.inference = context.inference
            pool = ActorPool(context, self.slots, trainer, self.publisher, lobby.failures)
            lobby.open(pool)
        if sampler:
            return partial(dataset.from_dataset, sampler, self.budget, lobby)
        if trainer.synchronous:
            return RoundSource(pool, lobby, spec.actors)
        return partial(from_actors, pool, lobby)

    def _early_stopping(self) -> EarlyStopping:
        spec, trainer, pool, periodic = self.spec, self.trainer, self._lobby.pool, None
        if spec.evaluation and pool:
            after = self.callbacks.after_evaluation
            periodic = PeriodicEvaluation(spec, trainer, pool.evaluations, self.publisher, after)
            if self.recordings:
                periodic.is_traced = self.recordings.is_due
                periodic.on_traces = self._record
        actors = pool.evaluations if pool else None
        tester = Tester(spec, trainer, self.target, actors, self.publisher)
        return EarlyStopping(spec, trainer, self.best, tester, periodic)

    def _record(self, finished: Finished) -> None:
        """A video needs one more simulator, which those that are counted do not allow."""
        assert self.recordings is not None
        weights, notes = self.best.candidate(*finished.policy)
        is_counted = any(each.lends_environments for each in self.slots)
        policy = None if is_counted else (weights, dict(notes))
        self.recordings.add(int(notes["envSteps"]), finished.traces, policy)

    def _save_if_due(self, status: Status) -> None:
        self._lobby.stopwatch.switch("saving")
        if (due := self.checkpoints.take_turn()) and self.group.is_leader:
            self.save()
            self._folder.replace_lost_files()
        self.replays.advance(status.env_steps, checkpointed=due)

    def _report_if_due(self, status: Status) -> None:
        if self.reporter.is_due(status):
            self.report()
