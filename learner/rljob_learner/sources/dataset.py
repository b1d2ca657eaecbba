"""Batches that are drawn from a dataset, while any actors only evaluate."""

from collections.abc import Sequence

from rljob._runtime.stopwatch import Stopwatch
from rljob.rollout.episodes import Episodes
from rljob_learner.budget import Budget
from rljob_learner.sources.base import POLL_SECONDS, EnvSpec, Experience, Source
from rljob_learner.sources.dataset_sampler import Sampler


class DatasetSource(Source):
    def __init__(
        self,
        sampler: Sampler,
        env: EnvSpec,
        budget: Budget,
        actors: Source,
        stopwatch: Stopwatch,
    ) -> None:
        self._sampler, self._env, self._budget, self._actors = sampler, env, budget, actors
        self._stopwatch = stopwatch
        self._name = sampler.policy.spec.name
        self._episodes = {self._name: Episodes.join([], 0)}

    def env_spec(self) -> EnvSpec:
        return self._env

    def next(self, wait: bool) -> Sequence[Experience]:
        self._actors.receive(POLL_SECONDS if self._budget.spent else 0)
        self._stopwatch.switch("receiving")
        if self._budget.spent:
            return []
        updates = self._budget.updates
        return [
            Experience({self._name: self._sampler.batches(updates)}, 0, updates, {}, self._episodes)
        ]
