"""What of a run is saved, and when."""

import json
import math
import time
from collections.abc import Mapping
from typing import Any

from rljob._runtime.faults import is_machine_fault
from rljob._runtime.stopwatch import Stopwatch
from rljob.algorithms import Update
from rljob.policies.torch_policy import TorchPolicy, weights_of
from rljob.spec.job import Spec
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob_learner.actors.pool import ActorPool
from rljob_learner.checkpoints import replay_files, restore
from rljob_learner.distributed.group import Group
from rljob_learner.evaluation.episode_stats import EpisodeStats
from rljob_learner.experiment.callbacks import Callbacks
from rljob_learner.self_play.pool import OpponentPool
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.telemetry.metrics_logger import MetricsLogger
from rljob_learner.tracking.tracking import Tracking
from rljob_learner.trainer import Trainer
from rljob_learner.weights.publisher import WeightsPublisher
from rljob_learner.weights.snapshot import Snapshot

_POLICY_SECONDS = 30


class CheckpointManager:
    def __init__(
        self,
        spec: Spec,
        policies: Mapping[str, TorchPolicy],
        folder: RunFolder,
        group: Group,
        trainer: Trainer,
        stats: EpisodeStats,
        publisher: WeightsPublisher,
        actors: ActorPool,
        stopwatch: Stopwatch,
        callbacks: Callbacks,
        tracking: Tracking,
        opponents: OpponentPool | None,
    ) -> None:
        self._settings, self._policies, self._folder = spec.checkpoint, policies, folder
        self._group, self._trainer, self._stats = group, trainer, stats
        self._publisher, self._actors, self._stopwatch = publisher, actors, stopwatch
        self._callbacks, self._tracking, self._opponents = callbacks, tracking, opponents
        self._replays = replay_files.Replays(trainer.replays, folder.root, group.rank)
        self._identity = restore.identity(spec, policies)
        self._policy_specs = [policy.spec for policy in policies.values()]
        self._evaluated = spec.evaluation is not None
        self._policy_updates = 0
        """Those of the policy that an earlier learner left in the folder."""
        self._saved_at = -math.inf
        self._policy_saved_at = time.monotonic()
        folder.logger = MetricsLogger(folder.root)

    def restore(self, checkpoint: restore.Checkpoint) -> None:
        source, state, budget = Folder(checkpoint.source), checkpoint.state, self._trainer.budget
        try:
            self._trainer.load_state_dict(state["training"])
        except (KeyError, ValueError, RuntimeError) as error:
            if is_machine_fault(error):
                raise
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            raise restore.misfit(checkpoint.source, f"{' '.join(cause.split()):.400}") from None
        self._stats.load_state_dict(state["scores"])
        if self._opponents:
            self._opponents.load_state_dict(state.get("opponents", {}))
        if "callbacks" in state:
            self._callbacks.load_state_dict(state["callbacks"])
        if checkpoint.source == str(self._folder.root):
            self._tracking.key = state.get("tracking_key", self._tracking.key)
        self._actors.first_restart, budget.seconds = state["restarts"], float(state["seconds"])
        self._replays.restore(source, budget.env_steps)
        policy = restore.saved_policy(source)
        if policy and checkpoint.source == str(self._folder.root):
            self._policy_updates = restore.updates_of_policy(source, policy[1])
        if self._group.is_leader:
            self._folder.logger.carry_on(source, budget.seconds, budget.env_steps)
        # The policy may be newer than the checkpoint, so it alone knows the return to beat.
        best = policy and self._evaluated and self._stats.adopt_best(policy[1])
        if policy and best and self._group.is_leader:
            self._folder.save_policy(self._policy_specs, *policy)

    def after(self, update: Update | None) -> None:
        self._stopwatch.switch("saving")
        now, interval = time.monotonic(), self._settings.interval_seconds
        # Early by the time that a write takes, so that a kill never costs more than the interval.
        wait = max(interval / 2, interval - 2 * self._folder.checkpoint_seconds)
        if now - self._saved_at >= wait and not self._folder.writer.is_writing(runs.CHECKPOINTS):
            self._saved_at = now
            if self._group.is_leader:
                self.save()
                self._folder.replace_lost_files()
        self._replays.advance(self._trainer.budget.env_steps, checkpointed=self._saved_at == now)
        if self._group.is_leader and now - self._policy_saved_at >= _POLICY_SECONDS:
            self.save_last_policy()

    def save(self) -> None:
        """Raises TrainingError rather than save weights that are not finite."""
        self._publisher.flush(self._trainer)
        state: dict[str, Any] = {
            "identity": self._identity,
            "policy_specs": [json.dumps(each.to_dict()) for each in self._policy_specs],
            "seconds": self._trainer.budget.seconds,
            "restarts": self._actors.next_restart,
            # Unlike those published, these have the statistics that came since the last update.
            "weights": weights_of(self._policies),
            "training": self._trainer.state_dict(),
            "scores": self._stats.state_dict(),
            "callbacks": self._callbacks.state_dict(),
            "tracking_key": self._tracking.key,
        }
        if self._opponents:
            state["opponents"] = self._opponents.state_dict()
        self._folder.save_checkpoint(state, self._settings.keep)

    def save_best(self, snapshot: Snapshot, notes: Mapping[str, str]) -> None:
        self._save_policy(snapshot, {**notes, **self._stats.best_notes()})

    def save_last_policy(self) -> None:
        """Never replaces an evaluated policy, or one that was trained for longer."""
        self._policy_saved_at = time.monotonic()
        snapshot, evaluated = self._publisher.last_finite, self._stats.best_evaluation is not None
        if snapshot and not evaluated and snapshot.version >= self._policy_updates:
            self._save_policy(snapshot, {})

    def save_replays(self, deadline: float) -> None:
        """Waits, since training must not go on meanwhile."""
        self._replays.finish(self._trainer.budget.env_steps, deadline)

    def _save_policy(self, snapshot: Snapshot, notes: Mapping[str, str]) -> None:
        weights = snapshot.weights.result() | self._publisher.frozen
        self._folder.save_policy(self._policy_specs, weights, {**snapshot.notes, **notes})
