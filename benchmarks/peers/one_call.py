"""Prints the processor's seconds for a best action, a drawn one, and 64 best ones.

The argument is the folder of a policy of rljob's, or `sb3` for that library's PPO on CartPole.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import torch

_WARM_UP_CALLS, _WARM_UP_SECONDS, _WINDOWS, _WINDOW_SECONDS = 200, 0.5, 5, 0.05


def seconds(call: Callable[[], object]) -> float:
    def window(length: float, most: float = np.inf) -> float:
        start, calls = time.thread_time(), 0
        while calls < most and time.thread_time() - start < length:
            for _ in range(10):
                call()
            calls += 10
        return (time.thread_time() - start) / calls

    window(_WARM_UP_SECONDS, _WARM_UP_CALLS)
    return statistics.median(window(_WINDOW_SECONDS) for _ in range(_WINDOWS))


def of_rljob(folder: str) -> list[float]:
    import rljob
    from rljob.policies import load_torch_policies

    space = load_torch_policies(folder)["default"].group.observation_space
    policy, seen = rljob.Policy.load(folder), [space.sample() for _ in range(64)]
    return [
        seconds(lambda: policy.act(seen[0])),
        seconds(lambda: policy.act(seen[0], explore=True)),
        seconds(lambda: policy.act_batch(seen)),
    ]


def of_sb3() -> list[float]:
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", "CartPole-v1", device="cpu")
    seen = np.stack([model.observation_space.sample() for _ in range(64)])
    first = seen[0]
    return [
        seconds(lambda: model.predict(first, deterministic=True)),
        seconds(lambda: model.predict(first)),
        seconds(lambda: model.predict(seen, deterministic=True)),
    ]


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps(of_sb3() if sys.argv[1] == "sb3" else of_rljob(sys.argv[1])))
