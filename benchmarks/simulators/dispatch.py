"""One machine, and more jobs than it can finish by their deadlines."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Sequence

DURATION, VALUE, SLACK = range(3)


class Dispatch(gym.Env):
    """An action runs one job, which earns its value. A job leaves once it can no longer be on time.

    An episode begins with `fewest` to `most` jobs. Slack is shown as a share of the waiting work.
    """

    def __init__(self, most: int = 20, fewest: int = 5) -> None:
        self._sizes = fewest, most + 1
        self.observation_space = Dict(jobs=Sequence(Box(0, np.inf, (3,)), stack=True))
        self.action_space = Discrete(most)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._jobs = self.np_random.uniform(0.1, 1, (self.np_random.integers(*self._sizes), 3))
        work = self._jobs[:, DURATION].sum()
        self._jobs[:, SLACK] = self.np_random.uniform(0, 0.7 * work, len(self._jobs))
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        duration, value, _ = self._jobs[action]
        self._jobs[:, SLACK] -= duration
        self._jobs[action, SLACK] = -1
        self._jobs = self._jobs[self._jobs[:, SLACK] >= 0]
        return self._observation(), float(value), not len(self._jobs), False, {}

    def upper_bound(self) -> float:
        """What could still be earned if a part of a job earned its share of the value.

        The best jobs for their time then come first, each as far as all deadlines allow.
        """
        durations, values, slacks = self._jobs.T
        deadlines = durations + slacks
        room, total = deadlines.copy(), 0.0
        for job in np.argsort(-values / durations):
            later = deadlines >= deadlines[job]
            room[later] -= (run := min(durations[job], room[later].min()))
            total += values[job] * run / durations[job]
        return total

    def _observation(self) -> dict[str, np.ndarray]:
        jobs = self._jobs.astype(np.float32)
        jobs[:, SLACK] /= jobs[:, DURATION].sum()
        return {"jobs": jobs}


RULES = {
    "most value for its time": lambda jobs: np.argmax(jobs[:, VALUE] / jobs[:, DURATION]),
    "most value": lambda jobs: np.argmax(jobs[:, VALUE]),
    "least slack": lambda jobs: np.argmin(jobs[:, SLACK]),
    "shortest": lambda jobs: np.argmin(jobs[:, DURATION]),
}
