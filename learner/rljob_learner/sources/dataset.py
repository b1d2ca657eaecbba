"""Batches that are drawn from a dataset, while any actors only evaluate."""

from collections.abc import Callable

from rljob.algorithms.offline.learning import OfflineLearning
from rljob.data.datasets.step_file import NOTE, StepFile
from rljob.spec.job import Spec
from rljob_learner.actors.lobby import Lobby
from rljob_learner.sources.dataset_sampler import Sampler
from rljob_learner.sources.prefill import prefill
from rljob_learner.training.budget import Budget
from rljob_learner.training.trainer import Trainer
from rljob_proto.messages import Experience


def use(
    file: StepFile, spec: Spec, trainer: Trainer, heartbeat: Callable[[], None]
) -> Sampler | None:
    """Gives an offline algorithm its sampler, and fills the replay of any other."""
    trainer.fixed_notes = {NOTE: file.digest}
    [policy], [learning] = trainer.policies.values(), trainer.learnings.values()
    if not isinstance(learning, OfflineLearning):
        prefill(learning, policy, file, heartbeat)
        return None
    sampler = Sampler(file, policy, spec.seed, learning.updates_per_pass)
    if not (trainer.updates or policy.spec.pretrained or spec.checkpoint.init_from):
        sampler.learn_statistics()
    learning.held_out = sampler.held_out()
    return sampler


def from_dataset(sampler: Sampler, budget: Budget, lobby: Lobby, wait: bool) -> list[Experience]:
    lobby.receive(wait=budget.spent)
    lobby.stopwatch.switch("receiving")
    if budget.spent:
        return []
    # Its steps are counted, so it holds only batches that the next pass trains on.
    within_budget = min(budget.updates_left, (budget.env_steps_left - 1) // sampler.batch_steps)
    most = max(1, min(within_budget, budget.updates_per_pass))
    batches = sampler.batches(budget.updates, most)
    return [Experience(budget.updates, {sampler.policy.spec.name: batches})]
