"""Logged steps, for the algorithms that learn from a dataset."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.parquet

_FIELDS = ("episode", "observation", "action", "reward", "terminated", "truncated")

Step = tuple[Any, ...]


def play(env: gym.Env, act: Callable[[Any], Any], episode: int) -> Iterator[Step]:
    (observation, _), ended = env.reset(seed=episode), False
    while not ended:
        action = act(observation)
        following, reward, terminated, truncated, _ = env.step(action)
        yield episode, observation, action, reward, terminated, truncated and not terminated
        observation, ended = following, terminated or truncated


def columns(steps: Sequence[Step]) -> dict[str, Any]:
    return dict(zip(_FIELDS, map(np.array, zip(*steps, strict=True)), strict=True))


def write_parquet(arrays: dict[str, np.ndarray], path: Path) -> None:
    lists = {
        name: pa.FixedSizeListArray.from_arrays(a.ravel(), a.shape[1]) if a.ndim > 1 else a
        for name, a in arrays.items()
    }
    pyarrow.parquet.write_table(pa.table(lists), path)
