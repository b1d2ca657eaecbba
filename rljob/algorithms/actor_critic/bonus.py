"""A reward for reaching what is new in the episode: E3B (Henaff et al. 2022) on random features."""

from collections.abc import Hashable

import numpy as np
import torch
from torch import nn

from rljob.algorithms.actor_critic.network import side_backbone
from rljob.algorithms.streams import Carried
from rljob.connectors.running import Moments
from rljob.data.unroll import Unroll
from rljob.networks import NetworkSpec
from rljob.networks.torsos import observe_inputs

BONUS = "bonus"
"""Its name among an unroll's `extras`."""

_FEATURES, _RIDGE = 32, 0.1


class EpisodicBonus:
    """It is φᵀC⁻¹φ, where C sums φφᵀ over the episode so far: about 1/n at the nth like visit.

    Its encoder is never trained and comes from a fixed seed, so a checkpoint needs none of it.
    """

    def __init__(self, spec: NetworkSpec, device: torch.device) -> None:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            self._backbone = side_backbone(spec).eval().to(device)
            self._projection = nn.Linear(self._backbone.size, _FEATURES).to(device)
        self._device = device
        self._inverses = Carried[np.ndarray]()
        self._features = Moments.of(np.empty((0, _FEATURES)))
        self._bonuses = Moments.of(np.empty(0))

    def __call__(self, unroll: Unroll, stream: Hashable) -> np.ndarray:
        """[T, B], for where each step led, in deviations of the bonuses so far."""
        features, valid = self._unit_features(unroll), unroll.valid[:-1]
        fresh = np.eye(_FEATURES, dtype=np.float32) / _RIDGE
        if (inverses := self._inverses.take(stream)) is None:
            inverses = np.tile(fresh, (unroll.lanes, 1, 1))
        bonuses = np.zeros(valid.shape, np.float32)
        for row, (first, steps) in enumerate(zip(unroll.first, valid, strict=False)):
            if first.any():
                inverses[first] = fresh
                _visit(inverses, features[row] * first[:, None])
            bonuses[row] = _visit(inverses, features[row + 1] * steps[:, None])
        self._inverses.keep(stream, inverses)
        self._bonuses = seen = self._bonuses.merged(Moments.of(bonuses[valid]))
        return np.asarray(valid * (bonuses - seen.mean) / np.sqrt(seen.variance + 1e-8), np.float32)

    @torch.no_grad()
    def _unit_features(self, unroll: Unroll) -> np.ndarray:
        """What all observations share would make them look alike, so it is taken away."""
        observe_inputs(self._backbone, unroll.observation, unroll.valid)
        inputs = unroll._replace(state=None).to(self._device).inputs()
        features = self._projection(self._backbone(inputs)[0]).numpy(force=True)
        self._features = seen = self._features.merged(Moments.of(features[unroll.valid]))
        standard = (features - seen.mean) / np.sqrt(seen.variance + 1e-12)
        lengths = np.linalg.norm(standard, axis=-1, keepdims=True)
        return np.asarray(standard / (lengths + 1e-6), np.float32)


def _visit(inverses: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Adds φφᵀ to each lane's C, by Sherman and Morrison, and gives φᵀC⁻¹φ as it then is."""
    products = inverses @ features[..., None]
    before = features[:, None] @ products
    inverses -= products * (products.swapaxes(1, 2) / (1 + before))
    return np.ravel(before / (1 + before))
