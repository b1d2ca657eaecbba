"""What the libraries' scripts have in common. It must not import rljob."""

import argparse
import math
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

UNROLL_LENGTH = 32
BATCH_SIZES = {"a_plain": 2048, "a_native": 2048, "c": 512}
_FOR_EVER = 10**12
_ROW_SECONDS = 0.2


def parse(*workloads: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("workload", choices=workloads)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2, help="of the update")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    return parser.parse_args()


class Progress:
    """Writes a `progress.csv` from the first update on."""

    def __init__(self, folder: Path) -> None:
        self._path, self._written_at = folder / "progress.csv", -math.inf
        self._path.write_text("seconds,steps,updates\n")
        self._steps = self._updates = 0

    def add(self, steps: int) -> None:
        self._steps, self._updates = self._steps + steps, self._updates + 1
        # A row for each update would slow down the libraries that make thousands a second.
        if (now := time.monotonic()) - self._written_at >= _ROW_SECONDS:
            self._written_at = now
            with self._path.open("a") as file:
                print(now, self._steps, self._updates, sep=",", file=file)


def train_for_ever(model: Any, steps_per_call: int, progress: Progress) -> None:
    """For a model of Stable-Baselines3 or SBX."""
    train = model.train

    def counted(*arguments: Any, **options: Any) -> None:
        train(*arguments, **options)
        progress.add(steps_per_call)

    model.train = counted
    model.learn(_FOR_EVER)


class Pong(gym.ObservationWrapper):
    """Workload C's environment. Gymnasium's own stacking differs between its versions."""

    def __init__(self, stack_axis: int) -> None:
        import ale_py.registration
        import cv2

        cv2.setNumThreads(1)
        if "ALE/Pong-v5" not in gym.registry:
            ale_py.registration.register_v5_envs()
        game = gym.make("ALE/Pong-v5", frameskip=1, obs_type="grayscale")
        super().__init__(gym.wrappers.AtariPreprocessing(game))
        self._axis, self._frames = stack_axis, [np.zeros((84, 84), np.uint8)] * 4
        self.observation_space = gym.spaces.Box(0, 255, self._stack().shape, np.uint8)

    def observation(self, observation: Any) -> np.ndarray:
        self._frames = [*self._frames[1:], observation]
        return self._stack()

    def _stack(self) -> np.ndarray:
        return np.stack(self._frames, self._axis)
