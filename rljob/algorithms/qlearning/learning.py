from abc import abstractmethod
from collections import deque
from collections.abc import Hashable, Mapping
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rljob.algorithms.base import Update
from rljob.algorithms.qlearning.network import QNetwork
from rljob.algorithms.traced import TracedLearning
from rljob.data.batches import stacked
from rljob.data.transfers import Download
from rljob.data.unroll import Unroll
from rljob.optim.averaging import average
from rljob.optim.optimizer import Optimizer
from rljob.optim.targets import Target
from rljob.replay import RateLimiter, Replay
from rljob.spec.algorithms import QLearning

# Batches that are drawn together do not see each other's new priorities.
_MOST_PRIORITISED_BATCHES = 16


class Errors(NamedTuple):
    """The Q-values of the actions that were taken, and their targets: [trained rows, items]."""

    values: Tensor
    targets: Tensor
    valid: Tensor

    def differences(self) -> Tensor:
        """The TD errors, which are 0 where a row is not valid."""
        return (self.targets - self.values) * self.valid


class PrioritisedQLearning(TracedLearning):
    SHARED_METRICS = (
        "mean_q",
        "td_error",
        "gradient_norm",
        "replay_steps",
        "replay_bytes",
        "replay_ratio",
    )
    metrics: ClassVar[tuple[str, ...]] = (*SHARED_METRICS, "epsilon_min", "epsilon_max")
    advice: ClassVar[Mapping[str, str]] = {
        "evaluation": "raise targetPeriod, or use r2d2 if observations hide the state"
    }
    network: QNetwork
    settings: QLearning
    replay: Replay
    _items: int
    """In a batch. A subclass sets up this and the replay."""

    def set_up(self) -> None:
        network, settings, replay = self.network, self.settings, self.replay
        replay.device = self.device
        self.paced = settings.replay_ratio > 0
        self.optimizer = Optimizer(
            dict(network.named_parameters()),
            settings.optimizer,
            settings.max_gradient_norm,
            epsilon=settings.optimizer_epsilon,
            **self.optimizer_options(),
        )
        self.target = Target(network, self.optimizer.flat)
        self.rate_limiter = RateLimiter(replay, settings.replay_ratio, settings.learning_starts)
        self._epsilons, self._epsilons_are_stale = (1.0, 0.0), False
        self._underway: deque[tuple[np.ndarray, Download]] = deque()

    @abstractmethod
    def errors(self, batch: Unroll, settings: QLearning) -> Errors:
        """By the learner's networks, with gradients."""

    @abstractmethod
    def actors_errors(self, windows: Unroll) -> Errors:
        """By the Q-values that the actors recorded."""

    @abstractmethod
    def priorities(self, errors: Errors) -> Tensor:
        """[items]"""

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self.add_logged(unroll, actor)
        self.rate_limiter.count_added(unroll.steps)

    def add_logged(self, unroll: Unroll, stream: Hashable) -> None:
        extras = dict(unroll.extras)
        epsilons = extras.pop("epsilon")
        self.replay.add(unroll._replace(extras=extras), stream, self._first_priorities)
        if not self.rate_limiter.refilling:
            for observation in self.replay.as_sampled(unroll.observation):
                self.network.standardizer.observe(observation, unroll.valid)
        least, most = (1.0, 0.0) if self._epsilons_are_stale else self._epsilons
        self._epsilons_are_stale = False
        self._epsilons = (min(least, float(epsilons.min())), max(most, float(epsilons.max())))

    def change_settings(self, settings: QLearning) -> None:
        super().change_settings(settings)
        self.rate_limiter.wanted_ratio = settings.replay_ratio
        self._epsilons_are_stale = "epsilon" in self.scheduled_settings

    def due(self) -> int:
        settings, limiter = self.settings, self.rate_limiter
        until_copy = settings.target_period - limiter.updates % settings.target_period
        count = min(limiter.due(settings.batch_size), until_copy)
        few = settings.priority_exponent or not self.paced
        return min(count, _MOST_PRIORITISED_BATCHES) if few else count

    def update(self, budget_spent: float) -> Update | None:
        if not (count := min(self.due(), self.most_updates)):
            return None
        if self.rate_limiter.updates % self.settings.target_period == 0:
            self.target.follow(1)
        sample = self.replay.sample(self._items, self._importance_exponent(budget_spent), count)
        steps = sample.unroll.valid[self.replay.trained].sum(0).reshape(count, -1).sum(1)
        shares = average(torch.from_numpy(steps)).numpy()[:, None]
        weights = (sample.weights.reshape(count, -1) / shares).astype(np.float32)
        self.make_room_for(sample.unroll)
        batches = stacked(sample.unroll._replace(extras={}), count)
        priorities, metrics = self.updates(count, (batches, weights))
        if priorities is not None:
            self._reprioritise(sample.keys, priorities.flatten())
        self.rate_limiter.count_updates(count, trained := int(steps.sum()))
        metrics = (*metrics[-1], len(self.replay), self.replay.nbytes, self.rate_limiter.ratio)
        named = dict(zip(self.SHARED_METRICS, metrics, strict=True))
        return Update(trained, named | self.exploration(budget_spent), count)

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        return {"importanceExponent": self._importance_exponent(budget_spent)}

    def _importance_exponent(self, budget_spent: float) -> float:
        start, end = self.settings.importance_exponent, self.settings.final_importance_exponent
        rises = "importance_exponent" not in self.scheduled_settings
        return start + (end - start) * budget_spent * rises

    def exploration(self, budget_spent: float) -> dict[str, float]:
        """The rest of the metrics."""
        return dict(zip(("epsilon_min", "epsilon_max"), self._epsilons, strict=True))

    def loss(self, batch: Unroll, errors: Errors, weights: Tensor, settings: QLearning) -> Tensor:
        """Half the squared errors. `weights` [items] make their sum a weighted mean."""
        return (weights * errors.differences().square()).sum() / 2

    def step(
        self, given: tuple[Unroll, Tensor], settings: QLearning
    ) -> tuple[Tensor | None, Tensor]:
        """Takes items and their weights. Returns their new priorities, and the metrics."""
        batch, weights = given
        errors = self.errors(batch, settings)
        differences, steps = errors.differences(), errors.valid.sum()
        loss = self.loss(batch, errors, weights, settings)
        norm = self.optimizer.step(loss, settings.learning_rate)
        with torch.no_grad():
            sums = torch.stack([(errors.values * errors.valid).sum(), differences.abs().sum()])
            priorities = self.priorities(errors) if settings.priority_exponent else None
            return priorities, torch.cat([sums / steps, norm[None]])

    def _reprioritise(self, keys: np.ndarray, priorities: Tensor) -> None:
        """A GPU's come a few updates late, so that the next can be prepared meanwhile."""
        self._underway.append((keys, Download(priorities)))
        while self._underway and self._underway[0][1].arrived():
            keys, download = self._underway.popleft()
            self.replay.update(keys, download.wait())

    def _first_priorities(self, windows: Unroll) -> np.ndarray:
        if not self.settings.priority_exponent:
            return np.ones(windows.lanes)
        return self.priorities(self.actors_errors(windows.to(torch.device("cpu")))).numpy()
