"""Which weights a run saves as its policy."""

import json
import time
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from rljob.policies.spec import PolicySpec, Weights
from rljob.policies.torch_policy import EXPLORES
from rljob.spec import tasks
from rljob.spec.job import Evaluation, Spec
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob.storage.migrations.policies import updates_of
from rljob_learner.checkpoints import restore
from rljob_learner.evaluation import constraints
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.training.episodes.scores import RETURN, Scores, means_of, mixed
from rljob_learner.training.status import Status
from rljob_learner.training.trainer import Trainer
from rljob_learner.weights.publisher import WeightsPublisher
from rljob_learner.weights.snapshot import Snapshot

POLICY_SECONDS = 30


class Candidate(NamedTuple):
    """A policy as it would be saved."""

    weights: Weights
    notes: Mapping[str, str]

    @property
    def explores(self) -> bool:
        return EXPLORES in self.notes

    def exploring(self, explores: bool = True) -> "Candidate":
        notes = {key: value for key, value in self.notes.items() if key != EXPLORES}
        return self._replace(notes=notes | ({EXPLORES: "true"} if explores else {}))


class BestPolicy:
    """It is the latest, until an evaluation or a test has chosen one."""

    def __init__(
        self,
        spec: Spec,
        policy_specs: Sequence[PolicySpec],
        folder: RunFolder,
        publisher: WeightsPublisher,
    ) -> None:
        self._policy_specs, self._folder, self._publisher = policy_specs, folder, publisher
        self._spec, self._evaluates = spec, spec.evaluation is not None
        self._settings = spec.evaluation or Evaluation()
        judged = spec.stop.policy or policy_specs[0].name
        self._judgement = {"evaluatedPolicy": judged, "evaluatedBy": _criterion(spec)}
        terms = (spec.stop.mean_return, spec.stop.self_play_targets, self._settings.to_dict())
        self._terms = sha256(json.dumps([terms, self._judgement]).encode()).hexdigest()
        """All that a test of the target depends on, and that a resume may change."""
        self.saved: Candidate | None = None
        self._is_chosen = False
        self._least_updates = 0
        """Those of the policy that an earlier learner left in the folder."""
        self._saved_at = time.monotonic()

    @property
    def evaluation_return(self) -> float | None:
        is_evaluated = self._evaluates and self._is_chosen
        return _number(self.saved, "evaluatedReturn") if is_evaluated else None

    def evaluation_return_in(self, task: str) -> float | None:
        """That task's part in `evaluation_return`."""
        whole = self.evaluation_return
        parts = self.saved and whole is not None and self.saved.notes.get("evaluatedTasks")
        return json.loads(parts).get(task) if parts else whole

    def restore(self, source: Folder) -> None:
        """The policy may be newer than the checkpoint, so it alone knows the score to beat."""
        if (stored := restore.saved_policy(source)) is None:
            return
        policy = Candidate(*stored)
        if self._settings.explore is not None:
            policy = policy.exploring(self._settings.explore)
        if str(source) == str(self._folder.root):
            self.saved = policy
            self._least_updates = updates_of(policy.notes, runs.most_updates(source))
        judgement = {key: policy.notes.get(key, "") for key in self._judgement}
        if self._evaluates and judgement == self._judgement:
            self.keep(policy)
        elif self.saved and policy.notes != stored[1]:
            self._save(policy)

    def candidate(self, snapshot: Snapshot, notes: Mapping[str, str] | None = None) -> Candidate:
        weights = snapshot.weights.result() | self._publisher.frozen
        candidate = Candidate(weights, {**snapshot.notes, **(notes or {})})
        return candidate.exploring(bool(self._settings.explore))

    def latest(self, trainer: Trainer) -> Candidate:
        """Raises TrainingError if the weights are not finite."""
        self._publisher.flush(trainer)
        return self.candidate(self._publisher.latest)

    def evaluated(
        self, candidate: Candidate, means: Mapping[str, float | None], by_task: Mapping[str, Scores]
    ) -> Candidate:
        """With the notes that rank it."""
        notes = {key: value for key, value in self._judgement.items() if value}
        score = means.get(self._settings.metric or RETURN)
        if score is not None and self._judgement["evaluatedBy"]:
            notes["evaluatedScore"] = repr(-score if self._settings.minimizes else score)
        if means[RETURN] is not None:
            notes["evaluatedReturn"] = repr(means[RETURN])
        if self._spec.constraints:
            # An evaluation has few episodes, and the best of many evaluations is a lucky one.
            excess = constraints.excess(self._spec, mixed(by_task.values()), max)
            notes["evaluatedExcess"] = repr(excess)
        if len(by_task) > 1:
            returns = {key: means_of(scores)[RETURN] for key, scores in by_task.items()}
            notes["evaluatedTasks"] = json.dumps(returns)
        return candidate._replace(notes={**candidate.notes, **notes})

    def consider(self, candidate: Candidate) -> bool:
        """Keeps an evaluated one if it is the best. Of equals, the later has trained longer.

        The nearer to keeping the constraints is the better. The return decides where either of two
        evaluations had no value of the metric.
        """
        if "evaluatedReturn" not in candidate.notes:
            return False
        excess, least = (_number(each, "evaluatedExcess") for each in (candidate, self.saved))
        if self._is_chosen and excess is not None and least is not None and excess != least:
            if excess < least:
                self.keep(candidate)
            return excess < least
        for note in ("evaluatedScore", "evaluatedReturn") if self._is_chosen else ():
            own, best = _number(candidate, note), _number(self.saved, note)
            if own is not None and best is not None:
                if own < best:
                    return False
                break
        self.keep(candidate)
        return True

    def keep(self, candidate: Candidate) -> None:
        self._is_chosen = True
        self._save(candidate)

    def keep_confirmed(self, candidate: Candidate, episodes: int) -> None:
        """The policy says so itself, in case its learner stops before the result is written."""
        notes = {"confirmedFor": self._terms, "confirmedIn": str(episodes)}
        self.keep(candidate._replace(notes={**candidate.notes, **notes}))

    def confirmed_earlier(self, updates: int) -> tuple[Candidate, int] | None:
        """What an earlier learner kept, with its episodes, if the checkpoint has got as far."""
        if (saved := self.saved) is None or updates < self._least_updates:
            return None
        is_confirmed = saved.notes.get("confirmedFor") == self._terms
        return (saved, int(saved.notes["confirmedIn"])) if is_confirmed else None

    def after(self, status: Status) -> None:
        if time.monotonic() - self._saved_at >= POLICY_SECONDS:
            self.save_latest()

    def save_latest(self) -> None:
        """Never replaces a policy that was chosen, or one that was trained for longer."""
        self._saved_at, snapshot = time.monotonic(), self._publisher.last_finite
        if snapshot and not self._is_chosen and snapshot.version >= self._least_updates:
            self._save(self.candidate(snapshot))

    def _save(self, candidate: Candidate) -> None:
        self.saved = candidate
        self._folder.save_policy(self._policy_specs, *candidate)


def _number(candidate: Candidate | None, note: str) -> float | None:
    return float(candidate.notes[note]) if candidate and note in candidate.notes else None


def _criterion(spec: Spec) -> str:
    """What makes two evaluations comparable. It is empty for the return on the same task."""
    settings = spec.evaluation.to_dict() if spec.evaluation else {}
    keys = ("environment", "metric", "minimize", "explore")
    own = {key: settings[key] for key in keys if settings.get(key)}
    if spec.constraints:
        own["constraints"] = [f"{each.name} {each.limit}" for each in spec.constraints]
    if spec.self_play:
        own["opponents"] = sorted(each.identity for each in spec.self_play.fixed)
    if any(mix := sorted(task.key for task in tasks.evaluated(spec))):
        own["tasks"] = mix
    return json.dumps(own, sort_keys=True) if own else ""
