"""Acting with a network in this process."""

from typing import Literal

import numpy as np
import torch

from rljob.algorithms.base import positions
from rljob.connectors import Inputs
from rljob.policies.torch_policy import TorchPolicy
from rljob.rollout.acts import Act, Pending

Purpose = Literal["training", "evaluation", "opposing"]


class LocalAct(Act):
    """An opponent explores too, or a game with no chance in it would always go the same way."""

    policy: TorchPolicy

    def __init__(self, policy: TorchPolicy, purpose: Purpose, lanes: int = 0) -> None:
        super().__init__(policy)
        self._purpose = purpose
        self.positions = positions(lanes)
        """In training, where each lane stands among all actors'."""

    def __call__(self, inputs: Inputs, lanes: np.ndarray | None) -> Pending:
        acting, own = self.policy.acting, None
        if self._purpose == "training":
            own = self.positions if lanes is None else self.positions[lanes]
        elif self._purpose == "opposing":
            own = opposing_positions(len(inputs.first))
        acting.positions = own
        outputs = self.policy.act(inputs, explore=own is not None)
        return lambda: outputs


def opposing_positions(rows: int) -> torch.Tensor:
    """All alike, or Q-learning's ε would depend on a game's place in the batch."""
    return torch.full((rows,), 0.5)
