from collections.abc import Hashable
from typing import ClassVar, SupportsFloat

import numpy as np
import optree
import torch
from torch import Tensor, nn

from rljob.algorithms.base import OfflineLearning, Update
from rljob.algorithms.bc.network import PolicyNetwork
from rljob.algorithms.diagnostics import Deferred
from rljob.algorithms.graphs import Graphed
from rljob.algorithms.optimizer import Optimizer
from rljob.connectors import Inputs
from rljob.data.unroll import Unroll
from rljob.spec import algorithms as spec


class BcLearning(OfflineLearning):
    metrics: ClassVar[tuple[str, ...]] = ("held_out_loss", "policy_loss", "gradient_norm")
    network: PolicyNetwork
    settings: spec.Offline

    def __init__(self, network: PolicyNetwork, settings: spec.Offline) -> None:
        super().__init__(network, settings)
        policy = nn.ModuleDict({"backbone": network.backbone, "policy": network.policy})
        self.optimizer = Optimizer(policy, "adam", settings.max_gradient_norm)
        self.step = Graphed(self._step)
        self._batch: Unroll | None = None

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self._batch = unroll

    def update(self, budget_spent: float) -> Update | None:
        batch, self._batch = self._batch, None
        if batch is None:
            return None
        scalars = self.step(batch, np.array(self._learning_rate(budget_spent), np.float32))
        metrics: dict[str, SupportsFloat] = dict(zip(self.metrics[1:], scalars, strict=True))
        if self.held_out:
            metrics["held_out_loss"] = Deferred(self._held_out_loss)
        return Update(batch.steps, metrics)

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        return {"learningRate": self._learning_rate(budget_spent)}

    def clone(self, batch: Unroll, weights: Tensor, learning_rate: Tensor) -> tuple[Tensor, ...]:
        """One step towards the logged actions. Returns their loss, and the gradient's norm."""
        policy = self.network(acted_on(batch))
        loss = -(policy.smoothed_log_prob(batch.action, self.settings.smoothing) * weights).sum()
        with torch.no_grad():
            plain = -(policy.log_prob(batch.action) * weights).sum()
        return plain, self.optimizer.step(loss, learning_rate)

    def _step(self, batch: Unroll, learning_rate: Tensor) -> tuple[Tensor, ...]:
        return self.clone(batch, batch.valid[:-1] / batch.valid[:-1].sum(), learning_rate)

    def _learning_rate(self, budget_spent: float) -> float:
        falls = self.settings.learning_rate_schedule == "linear"
        falls &= "learning_rate" not in self.scheduled_settings
        return self.settings.learning_rate * (1 - budget_spent * falls)

    @torch.no_grad()
    def _held_out_loss(self) -> Tensor:
        batches = [each.to(self.device) for each in self.held_out]
        log_probs = [self.network(acted_on(b)).log_prob(b.action)[b.valid[:-1]] for b in batches]
        return -torch.cat(log_probs).mean()


def acted_on(batch: Unroll) -> Inputs:
    """All rows but the last."""
    return Inputs(*optree.tree_map(lambda leaf: leaf[:-1], batch.inputs()))
