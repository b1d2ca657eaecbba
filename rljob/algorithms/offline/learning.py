from collections.abc import Hashable, Sequence
from typing import ClassVar, SupportsFloat

import numpy as np
import optree
import torch
from torch import Tensor, nn

from rljob.algorithms.base import Update
from rljob.algorithms.diagnostics import Deferred
from rljob.algorithms.offline.network import PolicyNetwork
from rljob.algorithms.traced import TracedLearning
from rljob.connectors import Inputs
from rljob.data.batches import stacked
from rljob.data.unroll import Unroll
from rljob.optim.optimizer import Optimizer
from rljob.spec import algorithms as spec


class OfflineLearning(TracedLearning):
    """Each unroll is some batches from a dataset, side by side. It trains on their `valid` rows.

    `step` takes a batch with the policy's learning rate, and gives all metrics but the first.
    """

    metrics: ClassVar[tuple[str, ...]] = ("held_out_loss", "policy_loss", "gradient_norm")
    paced = False
    held_out: Sequence[Unroll] = ()
    """Batches that are never trained on."""
    network: PolicyNetwork
    settings: spec.Offline

    def set_up(self) -> None:
        policy = nn.ModuleDict({"backbone": self.network.backbone, "policy": self.network.policy})
        named = dict(policy.named_parameters())
        self.optimizer = Optimizer(named, "adam", self.settings.max_gradient_norm)
        self._batches: Unroll | None = None

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self._batches = unroll
        self._width = max(1, self.settings.batch_size // len(unroll.terminated))

    def due(self) -> int:
        return self._batches.lanes // self._width if self._batches else 0

    def update(self, budget_spent: float) -> Update | None:
        if not (self._batches and (count := min(self.due(), self.most_updates))):
            return None
        lanes, self._batches = self._batches.select(slice(count * self._width)), None
        self.make_room_for(lanes)
        rates = self.falling_rate(self.spent_at_each(budget_spent, count)).astype(np.float32)
        results = self.updates(count, (stacked(lanes, count), rates))
        metrics: dict[str, SupportsFloat] = dict(zip(self.metrics[1:], results[-1], strict=True))
        if self.held_out:
            metrics["held_out_loss"] = Deferred(self._held_out_loss)
        return Update(lanes.steps, metrics, count)

    def clone(self, batch: Unroll, weights: Tensor, learning_rate: Tensor) -> tuple[Tensor, ...]:
        """One step towards the logged actions. Returns their loss, and the gradient's norm."""
        policy = self.network(acted_on(batch))
        loss = -(policy.smoothed_log_prob(batch.action, self.settings.smoothing) * weights).sum()
        with torch.no_grad():
            plain = -(policy.log_prob(batch.action) * weights).sum()
        return plain, self.optimizer.step(loss, learning_rate)

    def _held_out_loss(self) -> Tensor:
        batches = [each.to(self.device) for each in self.held_out]
        log_probs = [self.network(acted_on(b)).log_prob(b.action)[b.valid[:-1]] for b in batches]
        return -torch.cat(log_probs).mean()


def acted_on(batch: Unroll) -> Inputs:
    """All rows but the last."""
    return Inputs(*optree.tree_map(lambda leaf: leaf[:-1], batch.inputs()))
