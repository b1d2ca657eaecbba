import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from rljob import Policy
from tests.learning.logs import write_log
from tests.support import train

pytestmark = pytest.mark.slow


class Count(gym.Env):
    """It shows nothing, and pays for each action that follows the last one, from 0 on."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted, self.time = 1, 0
        return np.float32([0]), {}

    def step(self, action):
        reward, self.wanted, self.time = action == self.wanted, (action + 1) % 3, self.time + 1
        return np.float32([0]), float(reward), self.time == 5, False, {}


@pytest.mark.parametrize("how", ["local", "central", "offline"])
def test_a_rule_that_needs_the_last_action_is_learned_and_saved(tmp_path, how):
    if how == "offline":
        spec = {
            "dataset": write_log(tmp_path / "log", Count(), lambda env, _: env.wanted, 20),
            "algorithm": {"bc": {"batchSize": 32, "learningRate": 3e-3}},
            "stop": {"updates": 60},
        }
    else:
        spec = {
            "actors": {"inference": how},
            "algorithm": {"appo": {"learningRate": 3e-3}},
            "stop": {"envSteps": 6000},
        }
    connectors = {"agent": [{"name": "AddPreviousAction"}, {"name": "StackFrames"}]}
    result = train(tmp_path, {"factory": f"{__name__}:Count"}, connectors=connectors, **spec)
    assert result.reason == "BudgetSpent", result.message
    policy = Policy.load(tmp_path / "policy")
    for _ in range(2):
        policy.reset()
        assert [policy.act(np.float32([0])) for _ in range(5)] == [1, 2, 0, 1, 2]
