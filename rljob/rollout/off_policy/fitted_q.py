"""Fitted Q evaluation (Le et al. 2019), by least squares on features of the observation.

Each round of fitting then has a closed form, so the fit can be repeated without each group of
episodes. Each discrete choice has weights of its own, and a continuous action is among the inputs.
The episode's age is a feature too, since rewards and endings may depend on it unseen. A step counts
by the chance that the policy would have made its choice.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rljob.rollout.off_policy.replaying import Replayed
from rljob.rollout.off_policy.steps import Steps

GROUPS = 20
_STEPS_PER_WAVE, _MOST_AGES = 8, 32
_MOST_WEIGHTS, _MOST_PRODUCTS = 1024, 2**20
_CHUNK, _SAMPLE = 16_384, 50_000


class Features:
    """A constant, the standardised inputs, and random waves in a few inputs or in all of them."""

    def __init__(self, sample: np.ndarray, waves: int, seed: int) -> None:
        random, inputs = np.random.default_rng(seed), sample.shape[1]
        self._mean, deviation = sample.mean(0, float), sample.std(0, float)
        self._scale = 1 / np.where(deviation > 1e-6 * abs(self._mean), deviation, 1)
        counts = random.choice([1, 2, 3, inputs], waves).clip(1, max(1, inputs))
        is_used = random.random((inputs, waves)).argsort(0) < counts
        frequencies = np.exp(random.uniform(np.log(0.3), np.log(2.5), waves)) / counts**0.5
        self._slopes = (random.normal(size=is_used.shape) * is_used * frequencies).astype("f")
        self._phases = random.uniform(0, 2 * np.pi, waves).astype("f")
        self.size = 1 + inputs + waves

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        standard = ((inputs - self._mean) * self._scale).astype("f")
        waves = np.cos(standard @ self._slopes + self._phases)
        parts = (each / max(1, each.shape[1]) ** 0.5 for each in (standard, waves))
        return np.concatenate([np.ones((len(inputs), 1)), *parts], 1)


class Sums(NamedTuple):
    """All that a fit needs of some episodes. Their first axes are [choices, features]."""

    products: np.ndarray
    rewards: np.ndarray
    unfollowed: np.ndarray
    """The part of `products` from steps whose next observation is not known."""
    moves: np.ndarray
    """Products with the features of the policy's next action."""
    starts: np.ndarray


class Fit(NamedTuple):
    sums: Sums
    inverse: np.ndarray
    reward: np.ndarray
    transition: np.ndarray
    start: np.ndarray

    def weights(self, horizon: int) -> np.ndarray:
        """[horizon + 1, choices, features]: those of Q, by the number of steps that are left."""
        each = np.zeros((horizon + 1, self.reward.size))
        each[1] = self.reward
        for left in range(2, horizon + 1):
            each[left] = self.reward + self.transition @ each[left - 1]
        return each.reshape(-1, *self.sums.rewards.shape)

    def visits(self, horizon: int) -> np.ndarray:
        """[choices, features]: their expected sum over an episode of the policy."""
        total = now = self.start
        for _ in range(1, horizon):
            total = total + (now := now @ self.transition)
        return total.reshape(self.sums.rewards.shape)

    def value(self, horizon: int) -> float:
        return float(self.visits(horizon).ravel() @ self.reward)


class FittedQ:
    """Unless it `is_faithful`, it knows nothing of observations, and only of the steps left."""

    def __init__(
        self,
        steps: Steps,
        replayed: Replayed,
        most_waves: int,
        seed: int,
        rarities: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """`rarities` are one more feature, of the logged action and of the policy's."""
        self._rarities = rarities
        self._steps, self._replayed, self._horizon = steps, replayed, steps.horizon
        self._choices = np.unique(replayed.own_choices[np.union1d(steps.row, self._followers())])
        self._weight = replayed.chance[steps.row] * np.isin(
            replayed.choice[steps.row], self._choices
        )
        count, inputs = len(self._choices), replayed.seen.shape[1] + replayed.amounts.shape[1]
        room = _MOST_WEIGHTS // count if self._horizon > 1 else int((_MOST_PRODUCTS / count) ** 0.5)
        self.is_faithful = replayed.seen.shape[1] > 0 and inputs + 1 < room
        self.waves, self._age = 0, np.zeros(len(replayed.choice), np.int64)
        self._age[steps.row + 1] = np.minimum(steps.age + 1, self._horizon - 1)
        spare = (room - inputs - 2) // 2 if self.is_faithful else _MOST_AGES
        self._by_age = _hats(self._horizon, min(spare, _MOST_AGES))
        room -= self._by_age.shape[1]
        if self.is_faithful:
            useful = self._weight.sum() ** 2 / max(1e-30, self._weight @ self._weight)
            self.waves = min(most_waves, room - inputs - 2, int(useful / count / _STEPS_PER_WAVE))
        else:
            self._choices = self._choices[:1]
        sample = steps.row[:: -(-len(steps.row) // _SAMPLE)]
        self._features = Features(self._inputs(sample, replayed.amounts), self.waves, seed)
        self._size = self._features.size + self._by_age.shape[1] + bool(rarities)
        self.groups = [np.flatnonzero(steps.episode % GROUPS == each) for each in range(GROUPS)]
        self._sums = list(map(self._sums_of, self.groups))
        self._total = Sums._make(map(sum, zip(*self._sums, strict=True)))

    def fit(self, ridge: float, without: int | None = None) -> Fit:
        sums = self._total
        if without is not None:
            sums = Sums._make(map(np.subtract, sums, self._sums[without]))
        penalty, size = ridge * np.eye(self._size), sums.rewards.size
        inverse, transition = np.linalg.inv(sums.products + penalty), np.zeros((0, 0))
        if self._horizon > 1:
            followed = sums.products - sums.unfollowed + penalty
            transition = np.linalg.solve(followed, sums.moves).reshape(size, size)
        reward = (inverse @ sums.rewards[..., None]).ravel()
        return Fit(sums, inverse, reward, transition, sums.starts.ravel() / sums.starts[:, 0].sum())

    def predict(
        self, weights: np.ndarray, rows: np.ndarray, left: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For discrete actions: Q of the logged one at each row, and its mean over the policy's."""
        replayed, found = self._replayed, []
        for part in _chunks(np.arange(len(rows)), _CHUNK // 8):
            own = rows[part]
            features = self._of(own, is_own=False)
            places = self._places(np.c_[replayed.choice[own], replayed.own_choices[own]])
            found.append(np.einsum("ndk,nk->nd", weights[left[part, None], places], features))
        values = np.concatenate(found) if found else np.zeros((0, 2))
        return values[:, 0], values[:, 1:].mean(1)

    def _followers(self) -> np.ndarray:
        steps = self._steps
        return np.asarray(steps.row[steps.has_outcome & ~steps.terminated] + 1)

    def _inputs(self, rows: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        joined = np.concatenate([self._replayed.seen[rows], amounts[rows]], 1)
        return joined if self.is_faithful else joined[:, :0]

    def _places(self, choices: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._choices, choices).clip(max=len(self._choices) - 1)

    def _own(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._places(self._replayed.own_choices[rows, 0]), self._of(rows, is_own=True)

    def _of(self, rows: np.ndarray, is_own: bool) -> np.ndarray:
        amounts = self._replayed.own_amounts if is_own else self._replayed.amounts
        features = self._features(self._inputs(rows, amounts))
        rarity = [self._rarities[is_own][rows, None]] if self._rarities else []
        return np.concatenate([features, self._by_age[self._age[rows]], *rarity], 1)

    def _sums_of(self, group: np.ndarray) -> Sums:
        steps, count, size = self._steps, len(self._choices), self._size
        later = count * size * (self._horizon > 1)
        sums = Sums._make(
            np.zeros((count, size, *more)) for more in ([size], [], [size], [later], [])
        )
        for part in _chunks(group[steps.age[group] == 0]):
            places, features = self._own(steps.row[part])
            for place, own in _by_key(places):
                sums.starts[place] += features[own].sum(0)
        for part in _chunks(group[self._weight[group] > 0]):
            rows, roots = steps.row[part], self._weight[part, None] ** 0.5
            places = self._places(self._replayed.choice[rows])
            features = self._of(rows, is_own=False) * roots
            for place, own in _by_key(places):
                same, unfollowed = features[own], features[own[~steps.has_outcome[part[own]]]]
                sums.products[place] += same.T @ same
                sums.rewards[place] += (steps.reward[part[own]] * roots[own, 0]) @ same
                sums.unfollowed[place] += unfollowed.T @ unfollowed
            if later:
                on = np.flatnonzero(steps.has_outcome[part] & ~steps.terminated[part])
                next_places, following = self._own(rows[on] + 1)
                moves, following = (
                    sums.moves.reshape(count, size, count, size),
                    following * roots[on],
                )
                for key, own in _by_key(places[on] * count + next_places):
                    moves[key // count, :, key % count] += features[on[own]].T @ following[own]
        return sums


def _hats(horizon: int, most: int) -> np.ndarray:
    """[horizon, knots]: one for each age but the first, or for every few with lines between."""
    knots = np.linspace(0, horizon - 1, min(horizon, most + 1))
    each = [np.interp(range(horizon), knots, one) for one in np.eye(len(knots))[1:]]
    return np.reshape(each, (-1, horizon)).T


def _chunks(indices: np.ndarray, size: int = _CHUNK) -> Iterator[np.ndarray]:
    return (indices[start : start + size] for start in range(0, len(indices), size))


def _by_key(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = keys.argsort(kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
