import torch
from torch import Tensor

from rljob.algorithms.qlearning.network import QNetwork
from rljob.networks import NetworkSpec


class ScheduledNetwork(QNetwork):
    """It holds the rate of exploration, which so reaches the actors with the weights."""

    epsilon: Tensor

    def __init__(self, spec: NetworkSpec, duelling: bool, epsilon: float) -> None:
        super().__init__(spec, duelling)
        self.register_buffer("epsilon", torch.tensor(epsilon))
