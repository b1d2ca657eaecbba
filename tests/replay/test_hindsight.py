import gymnasium as gym
import numpy as np
import pytest
import torch

from rljob.envs.goals import judges
from rljob.replay.hindsight import Hindsight
from tests.algorithms.support import Feeder
from tests.learner.small import small
from tests.support import job, train

STEPS = 40
COUNTING = {"factory": f"{__name__}:Counting"}
BITS = {"factory": "benchmarks.simulators.known:BitFlipping", "kwargs": {"bits": 8}}


class Counting(gym.Env):
    """It achieves its episode's name and its step's number, and desires what never comes."""

    keys = ("achieved_goal", "desired_goal")
    observation_space = gym.spaces.Dict(dict.fromkeys(keys, gym.spaces.Box(-1, 1e6, (2,))))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.achieved = np.float32([self.np_random.integers(10**6), 0])
        return self.seen(), {}

    def step(self, action):
        self.achieved = self.achieved + np.float32([0, 1])
        return self.seen(), -1.0, False, self.achieved[1] == STEPS, {}

    def seen(self):
        return {"achieved_goal": self.achieved, "desired_goal": np.float32([-1, -1])}

    def compute_reward(self, achieved, desired, info):
        """It takes one pair only, and gives a wrong answer for a batch."""
        return float((achieved == desired).all()) - 1

    def compute_terminated(self, achieved, desired, info):
        return (achieved == desired).all(-1)


class Unfinished(Counting):
    def compute_terminated(self, achieved, desired, info):
        raise NotImplementedError


def test_a_stub_for_endings_counts_as_none():
    assert judges(job({"factory": f"{__name__}:Unfinished"}).spec.simulator, None)[1] is None


def test_a_goal_is_drawn_evenly_from_the_rest_of_its_episode_and_judged_anew():
    feeder = Feeder("dqn", {"hindsight": {}, "returnSteps": 3}, 41, environment=COUNTING)
    replay = feeder.learning().replay
    replay.hindsight = Hindsight(0.8, *judges(job(COUNTING).spec.simulator, None))
    for unroll in feeder.unrolls:
        replay.add(unroll, 0)
    for _ in range(2):
        items = replay.sample(4000).unroll
        (now, *_), desired = items.observation["achieved_goal"], items.observation["desired_goal"]
        assert (desired == desired[0]).all()
        is_changed, ahead = desired[0, :, 0] >= 0, desired[0] - now
        assert is_changed.mean() == pytest.approx(0.8, abs=0.03)
        assert (ahead[is_changed, 0] == 0).all()
        assert set(ahead[is_changed, 1]) <= set(range(1, STEPS + 1))
        shares = (ahead[:, 1] - 0.5) / (STEPS - now[:, 1])
        assert shares[is_changed].mean() == pytest.approx(0.5, abs=0.02)
        is_reached = is_changed & (ahead[:, 1] == 1)
        np.testing.assert_equal(items.reward[0], is_reached - 1.0)
        np.testing.assert_equal(items.terminated[0], is_reached)
        assert not items.valid[1:, is_changed].any()
    replay.hindsight = None
    assert (replay.sample(1000).unroll.observation["desired_goal"] == -1).all()


def test_a_desired_goal_is_standardised_as_an_achieved_one_is():
    feeder = Feeder("dqn", {"hindsight": {}}, 4, environment=COUNTING)
    learning = feeder.learning()
    learning.replay.hindsight = Hindsight(0.8, *judges(job(COUNTING).spec.simulator, None))
    for unroll in feeder.unrolls:
        learning.add(unroll, 0)
    goals = torch.from_numpy(unroll.observation["achieved_goal"][0])
    standard = learning.network.standardizer(dict.fromkeys(Counting.keys, goals))
    torch.testing.assert_close(standard["desired_goal"], standard["achieved_goal"])


@pytest.mark.parametrize(("settings", "steps"), [({}, 3), ({"hindsight": {}}, 1)])
def test_returns_have_one_step_by_default_only_with_hindsight(settings, steps):
    assert Feeder("apex", settings, 0).policy.algorithm.settings.return_steps == steps


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({}, "needs an observation with the keys achieved_goal and desired_goal"),
        (
            {"environment": COUNTING, "connectors": {"agent": [{"name": "StackFrames"}]}},
            "not stacked",
        ),
        (
            {
                "environment": COUNTING
                | {
                    "wrappers": [
                        {"name": "gymnasium.wrappers:ClipReward", "kwargs": {"min_reward": -0.5}}
                    ]
                }
            },
            "a reward of -1 for a step that earned -0.5",
        ),
    ],
)
def test_a_task_without_plain_goals_is_refused(tmp_path, spec, message):
    assert message in train(tmp_path, **small("dqn", 100, {"hindsight": {}}, **spec)).message


@pytest.mark.long
@pytest.mark.parametrize("algorithm", ["dqn", "apex"])
def test_bits_are_learned_only_with_hindsight(tmp_path, algorithm):
    def success(name, **settings):
        settings |= {"replayRatio": 32, "targetPeriod": 250, "learningStarts": 500}
        spec = {"algorithm": {algorithm: settings}, "stop": {"envSteps": 8000}}
        result = train(tmp_path / name, BITS | {"infoMetrics": ["is_success"]}, **spec)
        return result.info["is_success"].mean

    assert success("plain") < 0.5 < 0.9 < success("hindsight", hindsight={})
