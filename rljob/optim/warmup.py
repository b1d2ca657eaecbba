"""Holding a trained policy still until a new critic has caught up with it."""

from collections.abc import Mapping

import torch
from torch import Tensor


class CriticWarmup:
    def __init__(self, updates: int, device: torch.device) -> None:
        self._updates, self._done = updates, torch.zeros((), device=device)
        self.policy_factor = torch.zeros((), device=device)
        """Multiplies the policy's learning rate: 0 for `updates`, and 1 after as many more."""

    def count_update(self, made: Tensor | None = None) -> None:
        self._done.add_(1 if made is None else made)
        self.policy_factor.copy_((self._done / self._updates - 1).clamp(0, 1))

    def state_dict(self) -> dict[str, Tensor]:
        return {"done": self._done}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._done.copy_(state["done"])


def critic_warmup(updates: int | None, device: torch.device) -> CriticWarmup | None:
    return CriticWarmup(updates, device) if updates else None
