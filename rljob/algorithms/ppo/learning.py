from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import optree
import torch
from torch import Tensor

from rljob.algorithms.impala.network import ActorCritic
from rljob.algorithms.ppo.epochs import ClippedLearning
from rljob.algorithms.ppo.losses import generalized_advantages, squared_errors
from rljob.algorithms.ppo.rollout_buffer import Estimates, Minibatch, RolloutBuffer
from rljob.data.unroll import Unroll, join
from rljob.spec import algorithms as spec

# As in Stable-Baselines3, whose `target_kl` then carries over.
_KL_MARGIN = 1.5


class PpoLearning(ClippedLearning):
    synchronous = True
    settings: spec.Ppo

    def __init__(self, network: ActorCritic, settings: spec.Ppo) -> None:
        super().__init__(network, settings)
        longest = settings.sequence_length if network.backbone.core else 1
        self._length = min(longest, settings.unroll_length, settings.batch_size)
        self._waiting: list[Unroll] = []
        self._spent_before = 0.0
        """By the earlier rounds. With this round's share, the last would have no learning rate."""

    def add(self, unroll: Unroll, actor: Hashable) -> None:
        self._waiting.append(unroll)

    @property
    def has_round(self) -> bool:
        return bool(self._waiting)

    def take_round(self, budget_spent: float) -> tuple[RolloutBuffer, np.ndarray]:
        steps, rate = join(self._waiting), self.learning_rate(min(self._spent_before, budget_spent))
        self._waiting, self._spent_before = [], budget_spent
        return RolloutBuffer(steps, self._estimate, self._length, self.settings, self.device), rate

    def value_errors(self, values: Tensor, batch: Minibatch) -> Tensor:
        clip, scale = self.settings.value_clip, self.network.value.scale
        clip_in_units = None if clip is None else clip * scale
        return squared_errors(values, batch.targets, batch.values, clip_in_units)

    @property
    def max_kl(self) -> float | None:
        return self.settings.target_kl and _KL_MARGIN * self.settings.target_kl

    def state_dict(self) -> dict[str, Any]:
        """The rest of a round that is under way is lost."""
        return super().state_dict() | {"budget_spent": self._spent_before}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._spent_before = float(state["budget_spent"])

    def _estimate(self, unroll: Unroll, at_once: int) -> Estimates:
        values, states = self._values(unroll, at_once)
        discounts = self.settings.discount * ~unroll.terminated
        advantages = generalized_advantages(
            values, unroll.reward, discounts, unroll.valid[:-1], self.settings.trace_decay
        )
        return Estimates(values[:-1], values[:-1] + advantages, advantages, states)

    def _values(self, unroll: Unroll, at_once: int) -> tuple[Tensor, Any]:
        """The values [T+1, B], and the recurrent states [sequences, B, ...] where each begins."""
        all_rows, all_lanes = (torch.arange(n, device=self.device) for n in unroll.first.shape)
        span = self._length if self.network.backbone.core else min(len(all_rows), at_once)
        values, states = [], []
        for lanes in all_lanes.split(max(1, at_once // span)):
            columns, starts = [], [optree.tree_map(lambda s, at=lanes: s[0, at], unroll.state)]
            for rows in all_rows.split(span):
                inputs = unroll.inputs(rows[:, None].expand(-1, len(lanes)), lanes)
                column, state = self.network.values(inputs._replace(state=starts[-1]))
                columns.append(column)
                starts.append(state)
            values.append(torch.cat(columns))
            states.append(optree.tree_map(lambda *each: torch.stack(each), *starts))
        return torch.cat(values, 1), optree.tree_map(lambda *each: torch.cat(each, 1), *states)
