"""One step of training: experience goes to each policy's algorithm, which updates if it can."""

import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, SupportsFloat

import optree
import torch
from pydantic.alias_generators import to_snake

from rljob._runtime.stopwatch import Stopwatch
from rljob.algorithms import Learning, Update
from rljob.algorithms.traced import TracedLearning
from rljob.data.unroll import Unroll
from rljob.envs.normalizers.wrapper_statistics import NOTE
from rljob.execution import Executor
from rljob.networks.precision import onednn_is_faster, onednn_products
from rljob.networks.torsos import keeps_statistics, observe_inputs
from rljob.policies.torch_policy import TorchPolicy
from rljob.policies.training.training_mode import training_mode
from rljob.rollout.episodes import Episodes
from rljob.spec.job import Spec
from rljob.spec.sections.experiment import split_targets
from rljob_learner.distributed.group import Group
from rljob_learner.training.action_bounds import ActionBounds
from rljob_learner.training.budget import Budget
from rljob_learner.training.episodes.cohorts import Cohort
from rljob_learner.training.episodes.stats import EpisodeStats
from rljob_learner.training.learnings import learning_of, observe_episodes
from rljob_learner.training.schedules import Schedules
from rljob_learner.training.status import Status
from rljob_proto.messages import Experience


class Trainer:
    """It trains those of `policies` that are not frozen. The `group` shares each batch."""

    fixed_notes: Mapping[str, str] = {}
    """They are among those of all its weights."""

    def __init__(
        self,
        spec: Spec,
        policies: Mapping[str, TorchPolicy],
        schedules: Schedules,
        executor: Executor,
        stopwatch: Stopwatch,
        group: Group,
    ) -> None:
        self.budget, self.stats = Budget(spec.stop), EpisodeStats(spec, list(policies))
        self.policies = policies = {name: p for name, p in policies.items() if not p.spec.frozen}
        self.schedules, self._stopwatch, self.group = schedules, stopwatch, group
        self._training_mode = {name: training_mode(policy) for name, policy in policies.items()}
        self.learnings = {
            name: learning_of(spec, policy, group.size, executor)
            for name, policy in policies.items()
        }
        self._info_metrics = spec.info_metrics
        self._unlimited = dict.fromkeys(policies, sys.maxsize)
        self._scheduled: dict[str, float] = {}
        self.paced = all(learning.paced for learning in self.learnings.values())
        self.synchronous = any(learning.synchronous for learning in self.learnings.values())
        self.trained_steps = self.policy_lag = 0
        self.wrapper_statistics = ""
        self.idle = True
        """The last step found nothing to train on."""
        self._metrics: dict[str, dict[str, SupportsFloat]] = {name: {} for name in policies}
        self._observing = {n for n, p in policies.items() if keeps_statistics(p.network)}
        self._bounds = {name: ActionBounds(policy) for name, policy in policies.items()}
        onednn = any(
            onednn_is_faster(policy.network, self.learnings[name].settings.batch_size)
            for name, policy in policies.items()
            if policy.precision != "float32"
        )
        self._products = onednn_products if onednn else nullcontext

    @property
    def updates(self) -> int:
        return self.budget.updates

    @property
    def wants_data(self) -> bool:
        return self.idle or not self.paced

    def step(self, batch: Sequence[Experience]) -> Update | None:
        """Returns None if no policy had the data for an update."""
        self._stopwatch.switch("receiving")
        if (scheduled := self.scheduled()) != self._scheduled:
            self._change_settings(scheduled)
        for experience in batch:
            if not self.budget.spent:
                self._add(experience)
        self._stopwatch.switch("updating")
        with self._products():
            update = self._update(self._unlimited) if self._may_update() else None
        self.idle = update is None
        return update

    def status(self, update: Update | None = None) -> Status:
        budget = self.budget
        return Status(
            update,
            budget.env_steps,
            self.trained_steps,
            budget.updates,
            budget.seconds,
            self.policy_lag,
        )

    def scheduled(self) -> dict[str, float]:
        """The values that schedules and callbacks give their targets now."""
        return self.schedules.values(self.budget.env_steps)

    def metrics(self) -> dict[str, dict[str, float | None]]:
        """The latest, by policy. It waits for the device."""
        each = {}
        for name, learning in self.learnings.items():
            each[name] = {key: _number(self._metrics[name].get(key)) for key in learning.metrics}
            if bounds := self._bounds[name]:
                each[name].setdefault("actions_at_bound", bounds.share())
        return each

    def columns(self) -> dict[str, float | None]:
        """The metrics as `progress.csv` names them."""
        return {
            f"{metric}/{name}" if len(self.learnings) > 1 else metric: value
            for name, metrics in self.metrics().items()
            for metric, value in metrics.items()
        }

    def notes(self) -> dict[str, str]:
        """What is saved beside the weights as they are now."""
        notes = {"envSteps": str(self.budget.env_steps), "updates": str(self.updates)}
        notes |= self.fixed_notes
        return notes | ({NOTE: self.wrapper_statistics} if self.wrapper_statistics else {})

    def state_dict(self) -> dict[str, Any]:
        """All but the weights."""
        return {
            "env_steps": self.budget.env_steps,
            "trained_steps": self.trained_steps,
            "updates": self.updates,
            "seconds": self.budget.seconds,
            "wrapper_statistics": self.wrapper_statistics,
            "overrides": self.schedules.overrides,
            "policies": {name: learning.state_dict() for name, learning in self.learnings.items()},
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.budget.env_steps, self.trained_steps = state["env_steps"], state["trained_steps"]
        self.budget.updates, self.budget.seconds = state["updates"], float(state["seconds"])
        self.wrapper_statistics = state["wrapper_statistics"]
        self.schedules.overrides = state["overrides"]
        for name, learning in self.learnings.items():
            learning.load_state_dict(state["policies"][name])

    def _change_settings(self, scheduled: dict[str, float]) -> None:
        self._scheduled, (values, _) = scheduled, split_targets(scheduled)
        for name, learning in self.learnings.items() if values else ():
            learning.scheduled_settings = set(map(to_snake, values))
            settings = self.policies[name].algorithm.settings.scheduled(values)
            learning.change_settings(settings.share(self.group.size))

    def _add(self, experience: Experience) -> None:
        self.policy_lag = self.updates - experience.weights_version
        steps = sum(unroll.steps for unroll in experience.unrolls.values())
        for name, given in experience.unrolls.items():
            unroll = _placed_for(self.learnings[name], given)
            for lanes, stream in _by_stream(unroll, experience):
                self.learnings[name].add(lanes, stream)
            self._bounds[name].observe(unroll)
            if name in self._observing:
                observe_inputs(self.policies[name].network, unroll.observation, unroll.valid)
        played = experience.episodes, experience.cohorts, experience.group
        self._count(steps, experience.statistics, *played)
        self.wrapper_statistics = experience.wrapper_statistics or self.wrapper_statistics

    def _count(
        self,
        steps: int,
        statistics: Mapping[str, Any],
        episodes: Mapping[str, Episodes],
        cohorts: Sequence[Cohort],
        actor_group: str,
    ) -> None:
        """What a run counts of some experience, whichever learner trains on it."""
        self.budget.env_steps += steps
        self.stats.add(episodes, cohorts, actor_group, steps)
        for name in episodes.keys() & self.learnings.keys():
            observe_episodes(self.learnings[name], episodes[name], self._info_metrics)
        for name, observed in statistics.items():
            self.policies[name].agent_pipeline.merge_statistics(observed)

    def _may_update(self) -> bool:
        # Paced updates run out by themselves, once the last steps of the budget are trained on.
        return self.budget.allows_updates if self.paced else not self.budget.spent

    def _update(self, most: Mapping[str, int]) -> Update | None:
        """Makes up to that many updates of each of those policies."""
        steps, budget = None, self.budget
        share = max(1, budget.updates_left // max(1, len(most)))
        for name, count in most.items():
            if isinstance(learning := self.learnings[name], TracedLearning):
                limits = (learning.updates_per_pass, budget.updates_per_pass, share, count)
                learning.most_updates = min(limits)
                learning.budget_per_update = budget.share_per_update
            with self._training_mode[name]():
                update = learning.update(budget.share)
            if update is not None:
                steps = (steps or 0) + int(update.trained_steps)
                budget.updates += update.updates * bool(update.trained_steps)
                self._metrics[name] |= {**update.metrics, **getattr(learning, "reports", {})}
        self.trained_steps += steps or 0
        return None if steps is None else Update(steps)


def _placed_for(learning: Learning, unroll: Unroll) -> Unroll:
    """In one process, an actor may hand over a simulator's own tensors."""
    if not unroll.is_on_device:
        return unroll
    is_there = optree.tree_leaves(unroll.observation)[0].device == learning.device
    return unroll if is_there and learning._takes_tensors else unroll.on_host()


def _by_stream(unroll: Unroll, experience: Experience) -> Iterator[tuple[Unroll, Hashable]]:
    if not experience.sources:
        yield unroll, experience.stream
    for place, source in enumerate(experience.sources):
        each = unroll.lanes // len(experience.sources)
        yield unroll.select(slice(place * each, (place + 1) * each)), (experience.stream, source)


def _number(value: SupportsFloat | None) -> float | None:
    if isinstance(value, torch.Tensor):
        return float(value.detach())
    return value if value is None or isinstance(value, int) else float(value)
