"""A seed repeats, also where Gymnasium's `reset(seed=...)` does not reach the generator."""

import types

import dm_env
import gymnasium as gym
import numpy as np
import pytest
from dm_env import specs

from tests.envs.support import batch


class Sampling(gym.Env):
    def __init__(self):
        self.observation_space, self.action_space = gym.spaces.Box(0, 1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}


class Controlled(dm_env.Environment):
    """Holds its generator where dm_control's suite does, or where its composer does."""

    def __init__(self, composed=False):
        self._draw = (generator := np.random.RandomState()).rand
        if composed:
            self.random_state = generator
        else:
            self.task = types.SimpleNamespace(random=generator)

    def observation_spec(self):
        return specs.Array((1,), np.float64)

    def action_spec(self):
        return specs.DiscreteArray(2)

    def reset(self):
        return dm_env.restart(self._draw(1))

    def step(self, action):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("name", "kwargs"), [("Sampling", {}), ("Controlled", {}), ("Controlled", {"composed": True})]
)
def test_a_seed_repeats_and_each_copy_has_its_own(name, kwargs):
    def seen(seed):
        envs = batch(3, factory=f"{__name__}:{name}", kwargs=kwargs)
        return envs.reset(np.random.SeedSequence(seed))["p"].observation.ravel().tolist()

    assert seen(1) == seen(1)
    assert len({*seen(1), *seen(2)}) == 6
