import numpy as np
import pytest
import torch

import rljob
from tests.algorithms.support import Feeder
from tests.learner.small import small
from tests.support import train

NOISY = {"name": "benchmarks.simulators.known:NoisySensors", "kwargs": {"deviations": [1, 1, 1]}}


def privileged(*keys):
    environment = {"id": "Pendulum-v1", "wrappers": [NOISY]}
    return {"environment": environment, "model": {"hiddenSizes": [8], "criticOnly": list(keys)}}


@pytest.mark.parametrize("algorithm", ["ppo", "appo", "sac", "xqc"])
def test_only_the_critic_learns_from_the_hidden_part(algorithm):
    feeder = Feeder(algorithm, count=6, **privileged("true_state"))
    (before, _), network = feeder.train(feeder.learning(), 2), feeder.policy.network
    for unroll in feeder.unrolls:
        unroll.observation["true_state"][...] = unroll.observation["true_state"][..., ::-1]
    after, _ = feeder.train(feeder.learning(), 2)
    critic = [
        name for name, _ in network.named_parameters() if name.startswith(("value", "critics"))
    ]
    assert any(not torch.equal(before[name], after[name]) for name in critic)
    inputs = feeder.policy.blank_inputs(3)
    hidden = inputs.observation | {"true_state": np.ones((3, 3), np.float32)}
    both = (
        feeder.policy.act(each, False).action
        for each in (inputs, inputs._replace(observation=hidden))
    )
    np.testing.assert_equal(*both)


def test_the_saved_policy_acts_with_or_without_it(tmp_path):
    assert train(tmp_path, **small("sac", 100, **privileged("true_state"))).is_tested
    observation, _ = rljob.make_env(tmp_path).reset(seed=0)
    policy = rljob.Policy.load(tmp_path / "policy")
    assert policy.act(observation) == policy.act({"sensors": observation["sensors"]})


@pytest.mark.parametrize(
    ("algorithm", "keys", "message"),
    [
        ("ppo", ["true_stat"], "did you mean true_state"),
        ("ppo", ["true_state", "sensors"], "nothing to see"),
        ("dqn", ["true_state"], "is for ppo"),
    ],
)
def test_what_cannot_be_hidden_is_refused(algorithm, keys, message):
    with pytest.raises(rljob.InputError, match=message):
        Feeder(algorithm, **privileged(*keys))
