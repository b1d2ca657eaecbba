"""Acting for whichever lanes are ready, with a result that does not depend on which those are."""

import math
from operator import itemgetter

import numpy as np
import optree
import torch

from rljob import spaces
from rljob.connectors import Inputs
from rljob.policies.torch_policy import TorchPolicy
from rljob.rollout.acts import Pending
from rljob.rollout.local_act import LocalAct, Purpose

# A core multiplies by this many weights in about the time that Python takes to call a network.
_FREE_WEIGHTS = 4e6
_STEPS = 2**23


class RepeatableAct(LocalAct):
    """Each lane has its own random numbers, and its own row in a batch whose size never changes.

    A product's rounding depends on both. The rows of lanes that are not ready hold copies.
    """

    def __init__(self, policy: TorchPolicy, purpose: Purpose, lanes: int, seed: int) -> None:
        super().__init__(policy, purpose, lanes)
        self._randoms = np.random.default_rng(seed).spawn(lanes)
        self._draws = sum(math.prod(p.shape) for p in spaces.parts(policy.model_action_space))
        self._width = _width(policy, lanes)

    def __call__(self, inputs: Inputs, lanes: np.ndarray | None) -> Pending:
        if lanes is None:
            return super().__call__(inputs, lanes)
        steps = [self._randoms[lane].integers(_STEPS, size=self._draws) for lane in lanes.tolist()]
        draws = ((np.array(steps) + 0.5) / _STEPS).astype(np.float32)
        batches, places = np.divmod(lanes, self._width)
        parts, order = [], []
        for batch in dict.fromkeys(batches.tolist()):
            order.append(own := np.flatnonzero(batches == batch))
            rows = np.full(self._width, own[0])
            rows[places[own]] = own
            self.policy.acting.draws = torch.from_numpy(draws[rows]).to(self.policy.device)
            try:
                outputs = super().__call__(optree.tree_map(itemgetter(rows), inputs), lanes[rows])()
            finally:
                self.policy.acting.draws = None
            parts.append(optree.tree_map(itemgetter(places[own]), outputs))
        if len(parts) == 1:
            return lambda: parts[0]
        back = np.argsort(np.concatenate(order))
        return lambda: optree.tree_map(lambda *each: np.concatenate(each)[back], *parts)


def _width(policy: TorchPolicy, lanes: int) -> int:
    """Text and entities are cut to the longest in a batch, and images leave no row to spare."""
    parts = spaces.parts(policy.network_spec.observation_space)
    if any(isinstance(part, spaces.Tokens | spaces.Entities) for part in parts):
        return 1
    if policy.device.type != "cpu":
        return lanes
    weights = sum(each.numel() for each in policy.network.parameters())
    affordable = 1 if any(map(spaces.is_image, parts)) else int(_FREE_WEIGHTS / weights)
    return max(1, min(lanes, affordable))
