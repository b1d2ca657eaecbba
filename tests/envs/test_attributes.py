import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from rljob.envs import attributes
from rljob.envs.make import make_one
from rljob.spec.agents import Environment
from tests.learner.experiment.support import Dial


def assigned(env, name, value):
    attributes.assign(attributes.owners(env, name), name, value)
    return env


def test_it_reaches_the_object_that_has_the_attribute():
    env = gym.wrappers.TimeLimit(gym.wrappers.RecordEpisodeStatistics(Dial()), 9)
    assert assigned(env, "level", 3.0).unwrapped.level == 3
    assert "level" not in vars(env)
    assert assigned(env, "episode_count", 7.0).env.episode_count == 7


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_it_reaches_each_member_of_a_vector(mode):
    vector = SyncVectorEnv([Dial, Dial], autoreset_mode=mode)
    assigned(gym.wrappers.vector.RecordEpisodeStatistics(vector), "level", 3.0)
    assert vector.get_attr("level") == (3, 3)


def test_it_reaches_through_pettingzoos_conversions():
    env = make_one(Environment(factory="mpe2.simple_v3:parallel_env"))
    assert assigned(env, "max_cycles", 2.0).unwrapped.max_cycles == 2


@pytest.mark.parametrize(
    ("before", "value", "kind"),
    [(1, 2.0, int), (0, 0.5, float), (1.0, 2.0, float), (None, 2.0, int), (np.int64(1), 2.0, int)],
)
def test_a_whole_number_is_an_int_unless_it_replaces_a_float(before, value, kind):
    level = assigned(Dial(before), "level", value).level
    assert (type(level), level) == (kind, value)
