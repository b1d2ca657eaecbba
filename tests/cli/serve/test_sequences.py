from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

from rljob.envs.agents import agents_of
from rljob.policies.planning import plan
from rljob_cli.serve.batcher import Batcher
from rljob_cli.serve.model import Model
from rljob_cli.serve.protocol import Refusal
from rljob_cli.serve.sequences import Sequences, Step
from tests.support import job


def test_weights_are_replaced_in_place_only_in_the_same_network():
    def model(duelling):
        made = job(algorithm={"dqn": {"duelling": duelling}})
        return Model(plan(made, agents_of(gym.make("CartPole-v1")))[1]["default"])

    batcher, same, other = SimpleNamespace(model=(first := model(True))), model(True), model(False)
    Batcher.replace(batcher, same)
    assert batcher.model is first
    np.testing.assert_equal(first.torch_policy.weights(), same.torch_policy.weights())
    Batcher.replace(batcher, other)
    assert batcher.model is other


def test_an_idle_sequence_expires_and_its_memory_is_freed():
    now, forgotten = [0], []
    model = SimpleNamespace(policy=SimpleNamespace(reset=forgotten.append))
    sequences = Sequences(most=10, seconds=60, clock=lambda: now[0])

    def request(key, starts=False):
        step = Step(key, starts, ends=False)
        sequences.commit(step, found := sequences.find(step, 2, model, reserved=0))
        return found

    _, idle = request("busy", starts=True), request("idle", starts=True)
    now[0] = 50
    request("busy")
    now[0] = 100
    request("busy")
    assert (sequences.episodes, forgotten) == (2, idle.lanes)
    with pytest.raises(Refusal, match="expires after 60 s"):
        request("idle")
