"""A DeepMind Lab level as a `dm_env.Environment`, for deepmind_lab.yaml.

Checked against Lab's engine (commit b1db91a) on seekavoid_arena_01. The engine carries some state
from one episode to the next, so the same seeds repeat a whole run, but not one episode of it alone.
"""

from typing import Any

import deepmind_lab  # type: ignore[import-not-found]
import dm_env  # type: ignore[import-untyped]
import numpy as np
from dm_env import specs

# Lab takes seven integers at once. A short list of useful combinations is easier to learn.
ACTIONS = np.array(
    [
        # turn, look up or down, strafe, walk, fire, jump, crouch
        [0, 0, 0, 1, 0, 0, 0],
        [0, 0, 0, -1, 0, 0, 0],
        [0, 0, -1, 0, 0, 0, 0],
        [0, 0, 1, 0, 0, 0, 0],
        [-20, 0, 0, 0, 0, 0, 0],
        [20, 0, 0, 0, 0, 0, 0],
        [-20, 0, 0, 1, 0, 0, 0],
        [20, 0, 0, 1, 0, 0, 0],
        [0, 0, 0, 0, 1, 0, 0],
    ],
    np.intc,
)


class Level(dm_env.Environment):  # type: ignore[misc]
    def __init__(self, level: str, frame_skip: int = 4, width: int = 96, height: int = 72) -> None:
        config = {"width": str(width), "height": str(height)}
        self._lab = deepmind_lab.Lab(level, ["RGB_INTERLEAVED", "INSTR"], config=config)
        self._frame_skip, self._shape = frame_skip, (height, width, 3)

    def observation_spec(self) -> dict[str, Any]:
        # A StringArray becomes a Text space, which gets the instruction encoder.
        return {
            "RGB_INTERLEAVED": specs.Array(self._shape, np.uint8),
            "INSTR": specs.StringArray(()),
        }

    def action_spec(self) -> Any:
        return specs.DiscreteArray(len(ACTIONS))

    def reset(self, seed: int | None = None) -> Any:
        self._lab.reset(seed=seed)
        # Until a frame has passed, Lab may still show the place where the last episode ended.
        self._lab.step(np.zeros_like(ACTIONS[0]), num_steps=1)
        self._observation = self._lab.observations()
        return dm_env.restart(self._observation)

    def step(self, action: int) -> Any:
        reward = self._lab.step(ACTIONS[action], num_steps=self._frame_skip)
        if not self._lab.is_running():
            # An episode that is over has no observation, and so nothing to bootstrap from.
            return dm_env.termination(reward, self._observation)
        self._observation = self._lab.observations()
        return dm_env.transition(reward, self._observation)

    def close(self) -> None:
        self._lab.close()
