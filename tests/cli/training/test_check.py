import itertools
import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

from tests.cli.cluster.support import invoke, manifest

_made = itertools.count()


class Dice(gym.Env):
    """It raises at a forbidden action, and otherwise has only the `fault` that it is given."""

    observation_space = Dict(face=Box(0, 9, (1,)), action_mask=MultiBinary(3))

    def __init__(self, fault=""):
        self.fault, self.number = fault, next(_made)
        self.action_space = Discrete(4 if fault == "other" else 3, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=0 if self.fault == "deaf" else seed)
        self.age = 0
        return self.seen(), {}

    def step(self, action):
        assert action != 2
        if self.fault == "raises":
            raise OSError("the licence has run out")
        self.age += 1
        ends = {"endless": False, "timed": self.age == 4}.get(
            self.fault, self.np_random.random() < 0.3
        )
        return self.seen(), float(self.fault != "barren"), ends, False, {}

    def seen(self):
        shift = {"wide": 10, "unseeded": (self.age > 0) * self.number / 1000}.get(self.fault, 0)
        return {"face": [self.np_random.random() + shift], "action_mask": np.int8([1, 0, 1])}


@pytest.fixture
def check(capsys, tmp_path):
    def checked(environment=(), **spec):
        job = manifest()
        own = {"factory": f"{__name__}:Dice"} | dict(environment)
        job["spec"] = job["spec"] | {"environment": own} | spec
        (tmp_path / "job.yaml").write_text(json.dumps(job))
        return invoke(capsys, "check", tmp_path / "job.yaml", "--seconds=0.1")

    return checked


def test_a_sound_environment_is_described_with_no_warning(check):
    status, out, err = check()
    assert (status, err) == (0, "")
    for text in ("Discrete(3, start=1)", "and 0 truncated", "steps/s", "the same seed repeats"):
        assert text in out


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ("endless", "no episode ended"),
        ("timed", "every episode terminated after 4 steps"),
        ("barren", "every reward"),
        ("wide", "observation['face'][0] was 10."),
        ("unseeded", "another result at step 1"),
        ("deaf", "another seed gave the same steps"),
    ],
)
def test_each_fault_gets_its_own_warning(check, fault, warning):
    status, _, err = check({"kwargs": {"fault": fault}})
    assert (status, warning in err) == (0, True), err


def test_a_metric_that_never_comes_is_named(check):
    assert "no episode had fuel" in check({"infoMetrics": ["fuel"]}).err


def test_an_exception_fails_the_check_with_the_users_own_traceback(check):
    status, _, err = check({"kwargs": {"fault": "raises"}})
    assert (status, "the licence has run out" in err, "test_check.py" in err) == (1, True, True)


def test_the_evaluations_environment_is_tried_too(check):
    status, _, err = check(evaluation={"environment": {"factory": None, "id": "CartPole-v1"}})
    assert (status, "other spaces" in err) == (2, True)


@pytest.mark.parametrize(
    ("factory", "text"),
    [
        ("pettingzoo.classic.tictactoe.tictactoe:raw_env", "player_1, player_2"),
        ("mpe2.simple_speaker_listener_v4:parallel_env", "after 25 to 25 steps"),
    ],
)
def test_games_are_played_by_their_rules(check, factory, text):
    status, out, _ = check({"factory": factory})
    assert (status, text in out) == (0, True)
