"""Keeping the latest policy, and earlier ones that are spread over the run."""

import time
from collections.abc import Sequence

from rljob.policies import policy_files
from rljob.policies.spec import PolicySpec
from rljob.spec.job import Spec
from rljob.storage import snapshots
from rljob_learner.evaluation.best_policy import POLICY_SECONDS, BestPolicy, Candidate
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.training.status import Status
from rljob_learner.weights.publisher import WeightsPublisher

_USUAL_STEPS, _USUAL_COUNT, _USUAL_BYTES = 10_000, 10, 128 * 2**20


class Snapshots:
    def __init__(
        self,
        spec: Spec,
        policy_specs: Sequence[PolicySpec],
        folder: RunFolder,
        publisher: WeightsPublisher,
        best: BestPolicy,
    ) -> None:
        self._policy_specs, self._publisher, self._best = policy_specs, publisher, best
        self._run, self._writer, own = folder.root, folder.writer, spec.checkpoint
        usual = spec.evaluation.interval_env_steps if spec.evaluation else _USUAL_STEPS
        self._interval = own.snapshot_env_steps or usual
        fitting = min(_USUAL_COUNT, _USUAL_BYTES // max(1, publisher.nbytes))
        self._most = fitting if own.snapshots is None else own.snapshots
        self._unwritten: dict[int | str, Candidate] = {}
        self._due, self._taken_until = self._interval, 0
        self._last_at = time.monotonic()

    def carry_on(self, env_steps: int) -> None:
        """Those after the checkpoint are of training that is lost, and are removed."""
        self._move_on(env_steps)
        self._writer.submit(snapshots.SNAPSHOTS, self._write)

    def after(self, status: Status) -> None:
        if self._most and status.env_steps >= self._due:
            self._take_if_trained_that_far()
        if time.monotonic() - self._last_at >= POLICY_SECONDS:
            self.save_last()

    def save_last(self) -> None:
        self._last_at, weights, saved = (
            time.monotonic(),
            self._publisher.last_finite,
            self._best.saved,
        )
        if weights and weights.version:
            candidate = self._best.candidate(weights)
            self._add(
                snapshots.LAST, candidate.exploring() if saved and saved.explores else candidate
            )

    def _take_if_trained_that_far(self) -> None:
        weights = self._publisher.last_finite
        if weights and weights.version and (steps := int(weights.notes["envSteps"])) >= self._due:
            spacing = self._move_on(steps)
            self._add(steps // spacing * spacing, self._best.candidate(weights))

    def _move_on(self, env_steps: int) -> int:
        spacing = snapshots.spacing(env_steps, self._interval, max(1, self._most))
        self._due, self._taken_until = (env_steps // spacing + 1) * spacing, env_steps
        return spacing

    def _add(self, name: int | str, candidate: Candidate) -> None:
        self._unwritten[name] = candidate
        self._writer.submit(snapshots.SNAPSHOTS, self._write)

    def _write(self) -> None:
        """On the writer's thread. It removes before it adds, so the disk never holds too many."""
        waiting, folder = self._unwritten.copy(), self._run / snapshots.SNAPSHOTS
        until, stored = self._taken_until, snapshots.steps_in(self._run)
        steps = [step for step in (*stored, *waiting) if isinstance(step, int) and step <= until]
        is_over = self._most and len(set(steps)) > self._most
        spacing = snapshots.spacing(until, self._interval, self._most) if is_over else 1
        kept = snapshots.thinned(steps, spacing)
        for step in set(stored) - kept:
            folder.remove_all(str(step))
        for name, candidate in waiting.items():
            if name in kept or name == snapshots.LAST:
                policy_files.save(folder / str(name), self._policy_specs, *candidate)
            if self._unwritten[name] is candidate:
                del self._unwritten[name]
