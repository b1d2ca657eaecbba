"""MiniGrid's view as the symbols that it is, for `minigrid.yaml` and `door-key.yaml`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict, MultiDiscrete

# The kinds of object, colour and state that a cell can have.
_SYMBOLS = (11, 6, 3)


class Symbols(gym.ObservationWrapper):
    """MiniGrid declares its view as bytes. Declared as choices, each is one-hot encoded."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        parts: Any = env.observation_space
        view = MultiDiscrete(np.broadcast_to(_SYMBOLS, parts["image"].shape))
        self.observation_space = Dict(view=view, mission=parts["mission"])

    def observation(self, observation: Any) -> Any:
        return {"view": observation["image"], "mission": observation["mission"]}


def view_only(env: gym.Env) -> gym.Env:
    """For a task whose mission never changes."""
    return gym.wrappers.FilterObservation(Symbols(env), ["view"])
