"""Behaviour cloning (Pomerleau 1988)."""

import torch
from torch import Tensor

from rljob.algorithms.offline import OfflineAlgorithm
from rljob.algorithms.offline.learning import OfflineLearning
from rljob.algorithms.offline.network import PolicyNetwork
from rljob.data.unroll import Unroll
from rljob.networks import NetworkSpec
from rljob.spec import algorithms as spec


class BcLearning(OfflineLearning):
    def step(self, given: tuple[Unroll, Tensor], settings: spec.Offline) -> Tensor:
        batch, rate = given
        return torch.stack(self.clone(batch, batch.valid[:-1] / batch.valid[:-1].sum(), rate))


class Bc(OfflineAlgorithm):
    learning = BcLearning
    _points = True

    def make_network(self, spec: NetworkSpec) -> PolicyNetwork:
        return PolicyNetwork(spec)
