from typing import ClassVar

import torch
from torch import Tensor

from rljob.algorithms.base import Acting, positions
from rljob.algorithms.qlearning.losses import pick
from rljob.algorithms.qlearning.network import QNetwork
from rljob.connectors import Inputs, Outputs
from rljob.spec.algorithms import DistributedQLearning


class EpsilonGreedyActing(Acting):
    """ε-greedy, with a rate of its own for each lane of each actor."""

    network: QNetwork
    settings: DistributedQLearning
    _captured_settings: ClassVar[tuple[str, ...]] = ("epsilon", "epsilon_spread")

    def act(self, inputs: Inputs, explore: bool) -> Outputs:
        values, state = self.network(inputs)
        best = chosen = self.network.greedy(values, inputs.action_mask)
        epsilon = values.new_zeros(best.shape)
        if explore:
            epsilon = self.epsilons(values.shape[1]).to(values.device)[None]
            random = self.network.greedy(torch.rand_like(values), inputs.action_mask)
            chosen = torch.where(torch.rand_like(epsilon) < epsilon, random, best)
        if not self.extras_are_read:
            return Outputs(self.network.actions.action(chosen), state)
        # From these the learner has each step's first priority without a forward pass.
        extras = {
            "chosen_q": pick(values, chosen),
            "best_q": pick(values, best),
            "epsilon": epsilon,
        }
        return Outputs(self.network.actions.action(chosen), state, extras)

    def epsilons(self, lanes: int) -> Tensor:
        heights = positions(lanes) if self.positions is None else self.positions
        return torch.pow(self.settings.epsilon, 1 + self.settings.epsilon_spread * heights)
