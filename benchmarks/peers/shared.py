"""What the libraries' scripts have in common. It must not import rljob."""

import argparse
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

UNROLL_LENGTH = 32
BATCH_SIZES = {"a_plain": 2048, "a_native": 2048, "c": 512}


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
    """Writes the columns of rljob's `progress.csv` that a benchmark reads."""

    def __init__(self, folder: Path) -> None:
        self._path, self._started = folder / "progress.csv", time.monotonic()
        self._path.write_text("seconds,trained_steps,updates\n")
        self._steps = self._updates = 0

    def add(self, trained_steps: int) -> None:
        self._steps, self._updates = self._steps + trained_steps, self._updates + 1
        with self._path.open("a") as file:
            print(time.monotonic() - self._started, self._steps, self._updates, sep=",", file=file)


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
