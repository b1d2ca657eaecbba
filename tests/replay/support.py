"""Streams whose every row says where it came from."""

import numpy as np

from rljob.data.unroll import Unroll


class Stream:
    """Row t of lane b has the number `1000 * (10 * actor + b) + t` in every field."""

    def __init__(self, actor, lanes, length, depth=1, seed=0, ends=0.15):
        self.actor, self.length, self.depth, self.time = actor, length, depth, 0
        random = np.random.default_rng([seed, actor])
        self.numbers = 1000 * (10 * actor + np.arange(lanes)) + np.arange(1000)[:, None]
        self.valid = np.ones((1000, lanes), bool)
        for t in range(1, 1000):
            self.valid[t] = ~self.valid[t - 1] | (random.random(lanes) >= ends)
        self.first = np.vstack([np.ones((1, lanes), bool), ~self.valid[:-1]])

    def stack(self, t, lane):
        start = max(s for s in range(t + 1) if self.first[s, lane])
        return [self.numbers[max(start, s), lane] for s in range(t - self.depth + 1, t + 1)]

    def unroll(self):
        rows = slice(self.time, self.time + self.length + 1)
        numbers = self.numbers[rows]
        head = np.array([self.stack(self.time, lane) for lane in range(numbers.shape[1])]).T
        self.time += self.length
        return Unroll(
            observation={"stacked": np.vstack([head, numbers[1:]]), "single": numbers},
            action_mask=None,
            first=self.first[rows],
            valid=self.valid[rows],
            previous_action=numbers,
            previous_reward=numbers.astype(np.float32),
            terminated=numbers[:-1] % 2 == 0,
            overridden=numbers[:-1] % 3 == 0,
            extras={"number": numbers[:-1]},
            state=numbers[:1, :, None],
        )


def origin(number):
    """(actor, lane, time)"""
    return number // 10_000, number // 1000 % 10, number % 1000
