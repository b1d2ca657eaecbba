"""Normalising observations by their running mean and deviation."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box
from pydantic import Field

from rljob import spaces
from rljob.connectors import arrays
from rljob.connectors.arrays import Constants
from rljob.connectors.base import AgentConnector, Context, Inputs
from rljob.connectors.registry import checked_parameters, register
from rljob.errors import InputError

# A sum of squares of this is still finite. Simulators write the largest float for "far away".
_LARGEST = 1e100
_FIRST_EPSILON = 1e-12
EPSILON = 1e-60
"""A deviation of 1e-30 is standardised in full, and its reciprocal fits single precision."""
CLIP = 10.0
SETTLED_SAMPLES = 1e30
"""Moments that stand for this many samples are not moved by more."""


class Moments(NamedTuple):
    samples: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Moments":
        if not len(values):
            return cls(np.zeros(()), np.zeros(values.shape[1:]), np.ones(values.shape[1:]))
        # NumPy sums far faster along the last axis than along the first.
        count, shape = len(values), values.shape[1:]
        columns = np.array(values.reshape(count, -1).T, np.float64, order="C")
        if values.dtype == np.float64:
            columns.clip(-_LARGEST, _LARGEST, out=columns)
        mean = columns.sum(1) / count
        columns -= mean[:, None]
        variance = np.einsum("ij,ij->i", columns, columns) / count
        return cls(np.array(float(count)), mean.reshape(shape), variance.reshape(shape))

    def bounded(self) -> "Moments":
        """Within what `of` can give, so that merging another process's cannot overflow."""
        return Moments(
            np.minimum(np.maximum(self.samples, 0.0), _LARGEST),
            np.minimum(np.maximum(self.mean, -_LARGEST), _LARGEST),
            np.minimum(np.maximum(self.variance, 0.0), _LARGEST**2),
        )

    def merged(self, other: "Moments") -> "Moments":
        return self.joined(other) if other.samples > 0 else self

    def joined(self, other: "Moments") -> "Moments":
        """Chan's update, on variances so that nothing grows with the number of samples.

        It also serves for tensors. The two must hold at least one sample between them.
        """
        samples = self.samples + other.samples
        share, shift = other.samples / samples, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * other.variance
        return Moments(samples, self.mean + share * shift, variance)


def needs_normalizing(part: Space, images: bool = False) -> bool:
    return type(part) is Box and (not spaces.is_image(part) or (images and part.dtype != np.uint8))


def floor(mean: Any, epsilon: float | None) -> Any:
    """What is added to a variance. A small `epsilon` must not amplify a constant's rounding."""
    return _FIRST_EPSILON if epsilon is None else epsilon + (1e-14 * mean) ** 2


class Scaling(NamedTuple):
    """The parameters of `NormalizeObservations`, for a network that does its work."""

    clip: float = CLIP
    epsilon: float | None = EPSILON
    images: bool = False


@register
class NormalizeObservations(AgentConnector):
    """Standardises each Box that is not an image, by statistics merged across all actors.

    With `images`, it also takes those in an image's shape, unless they are bytes. With `inNetwork`,
    it passes them on as they are, for a replay to hold, and the network standardises them.
    """

    sees_in_any_order = False
    """The rounding of what it has observed must then not depend on that order."""

    @checked_parameters
    def __init__(
        self,
        context: Context,
        clip: Annotated[float, Field(gt=0)] = CLIP,
        epsilon: Annotated[float, Field(gt=0)] | None = None,
        images: bool | None = None,
        inNetwork: bool | None = None,
    ) -> None:
        super().__init__(context)
        self._epsilon = epsilon
        parts, self._structure = optree.tree_flatten(spaces.as_tree(context.observation_space))
        self.moments = {
            index: Moments.of(np.empty((0, *part.shape)))
            for index, part in enumerate(parts)
            if needs_normalizing(part, bool(images))
        }
        if not self.moments:
            raise InputError(
                f"NormalizeObservations needs a Box that is not an image, unlike {context[0]}"
            )
        self.left_to_network = Scaling(clip, epsilon, bool(images)) if inNetwork else None
        if inNetwork:
            self.moments = {}
        self._seen, self._summed = self._nothing_seen(), list[tuple[int, Moments]]()
        self._constants = {i: Constants(m.mean, 1, -clip, clip) for i, m in self.moments.items()}
        """For each part, its mean, the reciprocal of its deviation, and the result's bounds."""
        self.load_statistics(self.statistics())
        for index in self.moments:
            parts[index] = Box(-clip, clip, parts[index].shape)
        self.observation_space = spaces.from_tree(self._structure.unflatten(parts))

    def __call__(self, inputs: Inputs, memory: dict[str, Any]) -> Inputs:
        leaves = optree.tree_leaves(inputs.observation)
        for index, constants in self._constants.items():
            mean, scale, low, high = constants.like(leaves[index])
            standard = (arrays.widened(leaves[index]) - mean) * scale
            leaves[index] = arrays.cast(arrays.clip(standard, low, high), np.float32)
        return inputs._replace(observation=self._structure.unflatten(leaves))

    def statistics(self) -> dict[str, np.ndarray]:
        return _named(self.moments)

    def load_statistics(self, statistics: Mapping[str, np.ndarray]) -> None:
        self.moments = self._unnamed(statistics)
        for index, (_, mean, variance) in self.moments.items():
            self._constants[index].assign(mean, 1 / np.sqrt(variance + floor(mean, self._epsilon)))

    def settle(self) -> None:
        """Keeps the statistics as they are for good."""
        samples = np.array(SETTLED_SAMPLES)
        self.moments = {i: each._replace(samples=samples) for i, each in self.moments.items()}

    def observe(self, inputs: Inputs) -> None:
        self.observe_parts(self.learned_parts(inputs), inputs.valid)

    def learned_parts(self, inputs: Inputs) -> list[Any]:
        """The leaves of the observation that it keeps statistics of."""
        leaves = optree.tree_leaves(inputs.observation)
        return [leaves[index] for index in self.moments]

    def observe_parts(self, parts: Sequence[np.ndarray], valid: np.ndarray) -> None:
        """Takes what `learned_parts` gave, for any number of rows."""
        for seen, part in zip(self._seen.values(), parts, strict=True):
            seen.append(part.compress(valid, axis=0))

    def observe_moments(self, parts: Sequence[Moments]) -> None:
        """As `observe_parts`, for rows that have been summed up where they are."""
        for index, moments in zip(self.moments, parts, strict=True):
            self._summed.append((index, moments))

    def take_observed(self) -> dict[str, np.ndarray]:
        seen, self._seen = self._seen, self._nothing_seen()
        rows = {index: np.concatenate(each) for index, each in seen.items()}
        if self.sees_in_any_order:
            rows = {index: np.sort(each, axis=0) for index, each in rows.items()}
        observed = {index: Moments.of(each) for index, each in rows.items()}
        while self._summed:
            index, moments = self._summed.pop()
            observed[index] = observed[index].merged(moments)
        return _named(observed)

    def merge_statistics(self, observed: Mapping[str, np.ndarray]) -> None:
        added = self._unnamed(observed)
        self.load_statistics(_named({i: old.merged(added[i]) for i, old in self.moments.items()}))

    def _nothing_seen(self) -> dict[int, list[np.ndarray]]:
        return {i: [np.empty((0, *m.mean.shape), np.float32)] for i, m in self.moments.items()}

    def _unnamed(self, named: Mapping[str, np.ndarray]) -> dict[int, Moments]:
        moments = {
            index: Moments(*(named[f"{index}/{field}"] for field in Moments._fields))
            for index in self.moments
        }
        return {index: each.bounded() for index, each in moments.items()}


def _named(moments: Mapping[int, Moments]) -> dict[str, np.ndarray]:
    return {
        f"{index}/{field}": np.asarray(array)
        for index, each in moments.items()
        for field, array in each._asdict().items()
    }
