import copy
from abc import abstractmethod
from collections import deque
from collections.abc import Hashable, Mapping
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rljob.algorithms.averaging import average
from rljob.algorithms.base import Learning, Update
from rljob.algorithms.graphs import Graphed
from rljob.algorithms.optimizer import Optimizer
from rljob.algorithms.qlearning.network import QNetwork
from rljob.data.transfers import Download
from rljob.data.unroll import Unroll
from rljob.replay import RateLimiter, Replay
from rljob.spec.algorithms import QLearning


class Errors(NamedTuple):
    """[trained rows, items]"""

    values: Tensor
    targets: Tensor
    valid: Tensor

    def differences(self) -> Tensor:
        return (self.targets - self.values) * self.valid


class PrioritisedQLearning(Learning):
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
    stored_names: ClassVar[Mapping[str, str]] = {"optimizer": "descent", "rate_limiter": "pace"}
    network: QNetwork
    settings: QLearning
    replay: Replay

    def __init__(self, network: QNetwork, settings: QLearning, replay: Replay, items: int) -> None:
        super().__init__(network, settings)
        self.replay, self._items, replay.device = replay, items, self.device
        self.paced = settings.replay_ratio > 0
        self.target = copy.deepcopy(network).requires_grad_(False)
        self.optimizer = Optimizer(
            network,
            settings.optimizer,
            settings.max_gradient_norm,
            epsilon=settings.optimizer_epsilon,
        )
        self.step = Graphed(self._step)
        self.rate_limiter = RateLimiter(replay, settings.replay_ratio, settings.learning_starts)
        self._epsilons, self._epsilons_are_stale = (1.0, 0.0), False
        self._underway: deque[tuple[np.ndarray, Download]] = deque()

    @abstractmethod
    def errors(self, batch: Unroll) -> Errors:
        """By the learner's networks, with gradients."""

    @abstractmethod
    def actors_errors(self, windows: Unroll) -> Errors:
        """By the Q-values that the actors recorded."""

    @abstractmethod
    def priorities(self, errors: Errors) -> Tensor:
        """[items]"""

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        extras = dict(unroll.extras)
        epsilons = extras.pop("epsilon")
        self.replay.add(unroll._replace(extras=extras), actor, self._first_priorities)
        if not self.rate_limiter.refilling:
            self.network.standardizer.observe(unroll.observation, unroll.valid)
        self.rate_limiter.count_added(unroll.steps)
        least, most = (1.0, 0.0) if self._epsilons_are_stale else self._epsilons
        self._epsilons_are_stale = False
        self._epsilons = (min(least, float(epsilons.min())), max(most, float(epsilons.max())))

    def add_logged(self, unroll: Unroll, stream: Hashable) -> None:
        with self.rate_limiter.without_updates():
            self.add(unroll, stream)

    def change_settings(self, settings: QLearning) -> None:
        super().change_settings(settings)
        self.rate_limiter.wanted_ratio = settings.replay_ratio
        self._epsilons_are_stale = "epsilon" in self.scheduled_settings

    def ready(self) -> bool:
        return self.rate_limiter.due

    def update(self, budget_spent: float) -> Update | None:
        if not self.ready():
            return None
        settings = self.settings
        if self.rate_limiter.updates % settings.target_period == 0:
            self.target.load_state_dict(self.network.state_dict())

        sample = self.replay.sample(self._items, self._importance_exponent(budget_spent))
        priorities, metrics = self.step(sample.unroll, sample.weights)
        if settings.priority_exponent:
            self._reprioritise(sample.keys, priorities)
        trained = int(sample.unroll.valid[self.replay.trained].sum())
        self.rate_limiter.count_update(trained)
        metrics += (len(self.replay), self.replay.nbytes, self.rate_limiter.ratio)
        metrics += self.exploration(budget_spent)
        return Update(trained, dict(zip(self.metrics, metrics, strict=True)))

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        return {"importanceExponent": self._importance_exponent(budget_spent)}

    def _importance_exponent(self, budget_spent: float) -> float:
        start, end = self.settings.importance_exponent, self.settings.final_importance_exponent
        rises = "importance_exponent" not in self.scheduled_settings
        return start + (end - start) * budget_spent * rises

    def exploration(self, budget_spent: float) -> tuple[float, ...]:
        """The last of the metrics."""
        return self._epsilons

    def _step(self, batch: Unroll, weights: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Returns the items' new priorities, and the metrics."""
        errors = self.errors(batch)
        differences, steps = errors.differences(), errors.valid.sum()
        loss = (weights * differences.square()).sum() / (2 * average(steps).float())
        norm = self.optimizer.step(loss, self.settings.learning_rate)
        with torch.no_grad():
            mean_q = (errors.values * errors.valid).sum() / steps
            return self.priorities(errors), (mean_q, differences.abs().sum() / steps, norm)

    def _reprioritise(self, keys: np.ndarray, priorities: Tensor) -> None:
        """A GPU's come a few updates late, so that the next can be prepared meanwhile."""
        self._underway.append((keys, Download(priorities)))
        while self._underway and self._underway[0][1].arrived():
            keys, download = self._underway.popleft()
            self.replay.update(keys, download.wait())

    def _first_priorities(self, windows: Unroll) -> np.ndarray:
        return self.priorities(self.actors_errors(windows.to(torch.device("cpu")))).numpy()
