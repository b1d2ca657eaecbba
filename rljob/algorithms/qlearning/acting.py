from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from rljob.algorithms.base import Acting, positions
from rljob.algorithms.qlearning.actions import JointActions
from rljob.algorithms.qlearning.losses import pick
from rljob.algorithms.qlearning.network import QNetwork
from rljob.connectors import Inputs, Outputs
from rljob.spaces import Tree
from rljob.spec.algorithms import DistributedQLearning


class EpsilonGreedy(NamedTuple):
    actions: JointActions
    joint: Tensor
    """[1, B, count]: the probability of each combination."""

    def sample(self) -> Tree:
        return self.actions.action(self.joint[0].multinomial(1).T)

    def log_prob(self, action: Tree) -> Tensor:
        return pick(self.joint, self.actions.index(action)).log()

    def probabilities(self) -> Tree:
        return self.actions.marginals(self.joint)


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

    def distribution(self, inputs: Inputs) -> EpsilonGreedy:
        values, mask, actions = self.network(inputs)[0], inputs.action_mask, self.network.actions
        allowed = torch.ones_like(values) if mask is None else actions.allowed(mask).float()
        best = torch.nn.functional.one_hot(self.network.greedy(values, mask), actions.count)
        epsilon = self.epsilons(values.shape[1])[:, None]
        random = allowed / allowed.sum(-1, keepdim=True)
        return EpsilonGreedy(actions, (1 - epsilon) * best + epsilon * random)

    def value(self, inputs: Inputs) -> Tensor:
        values, _ = self.network(inputs)
        return pick(values, self.network.greedy(values, inputs.action_mask))

    def epsilons(self, lanes: int) -> Tensor:
        heights = positions(lanes) if self.positions is None else self.positions
        return torch.pow(self.settings.epsilon, 1 + self.settings.epsilon_spread * heights)
