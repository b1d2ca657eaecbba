"""When weights are published, and which of them an actor is sent."""

import time

import gymnasium as gym
import numpy as np
import pytest
import torch

from rljob._runtime.stopwatch import Stopwatch
from rljob.connectors import below
from rljob.envs.agents import agents_of
from rljob.envs.make import make_one
from rljob.policies import planning
from rljob.policies.torch_policy import TorchPolicy
from rljob_learner.weights import publisher as publishing
from rljob_learner.weights.publisher import WeightsPublisher
from rljob_learner.weights.snapshot import Encoding
from rljob_proto import learner_end
from rljob_proto.actor_end import ActorEnd
from tests.learner.small import SETTINGS, small
from tests.support import job


class Counters:
    """All that a publisher reads of a trainer."""

    updates, wants_data = 0, True

    def __init__(self, wanted, env=None, max_age=None):
        _, self.policies = planning.plan(
            wanted, agents_of(env or make_one(wanted.spec.environment))
        )
        self.publisher = WeightsPublisher(self.policies, max_age, Stopwatch(["sending"]), False)
        self.publisher.publish(self)

    def notes(self):
        return {}

    def sent(self, **encoding):
        chunks = self.publisher.latest.parcel(Encoding(network=True, **encoding)).serialised(
            learner_end.write
        )
        [weights] = ActorEnd().read(b"".join(chunks.result()))
        return weights.arrays


def assert_acts_alike(trainer, weights, observation, precision="float32"):
    learners = trainer.policies["default"]
    actors = TorchPolicy(learners.spec)
    actors.load_weights(below(weights, "default"))
    outputs = []
    for policy in (learners, actors):
        policy.move_to(torch.device("cpu"), precision)
        torch.manual_seed(0)
        outputs.append(policy.act(policy.blank_inputs(3)._replace(observation=observation), False))
    np.testing.assert_equal(*outputs)


@pytest.mark.parametrize("algorithm", SETTINGS)
def test_an_actor_is_sent_all_that_acts_and_no_critic(algorithm):
    trainer = Counters(job(**small(algorithm, 1)))
    sent, whole = trainer.sent(), trainer.publisher.latest.weights.result()
    critics = {name for name in whole if "/value" in name or "/critics" in name}
    assert set(sent) == set(whole) - critics
    assert bool(critics) == (algorithm in ("ppo", "impala", "appo", "sac", "xqc", "ddppo"))
    space = trainer.policies["default"].network_spec.observation_space
    assert_acts_alike(trainer, sent, np.stack([space.sample() for _ in range(3)]))


def test_an_actor_that_computes_in_bfloat16_acts_the_same_on_half_the_bytes():
    env = gym.make("CartPole-v1")
    env.observation_space = gym.spaces.Box(0, 255, (40, 40, 1), np.uint8, seed=0)
    trainer = Counters(job(model={"layerNorm": True}), env)
    for parameter in trainer.policies["default"].network.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    trainer.updates = 1
    snapshot = trainer.publisher.publish(trainer)
    exact, rounded = (
        sum(
            map(
                len,
                snapshot.parcel(Encoding(True, bfloat16=each))
                .serialised(learner_end.write)
                .result(),
            )
        )
        for each in (False, True)
    )
    assert rounded < 0.55 * exact
    frames = np.stack([env.observation_space.sample() for _ in range(3)])
    assert_acts_alike(trainer, trainer.sent(bfloat16=True), frames, "images")


def test_a_snapshot_is_serialised_once_and_keeps_its_values_while_training_goes_on():
    trainer = Counters(job())
    before, snapshot = trainer.policies["default"].weights(), trainer.publisher.latest
    for parameter in trainer.policies["default"].network.parameters():
        parameter.detach().add_(1)
    np.testing.assert_equal(below(snapshot.weights.result(), "default"), before)
    first, second = (
        snapshot.parcel(Encoding(True)).serialised(learner_end.write) for _ in range(2)
    )
    assert first is second


@pytest.mark.parametrize(
    ("actors", "max_age", "interval"), [(1, None, 1), (10, None, 4), (500, None, 32), (500, 5, 5)]
)
def test_weights_are_published_as_often_as_is_cheap_and_never_grow_too_old(
    monkeypatch, actors, max_age, interval
):
    trainer, versions = Counters(job(), max_age=max_age), set()
    # An update takes as long as it is worth spending on weights for three actors.
    size = sum(array.nbytes for array in trainer.policies["default"].weights().values())
    monkeypatch.setattr(publishing, "_BYTES_PER_SECOND", 3 * size)
    monkeypatch.setattr(time, "monotonic", lambda: 10**9 + trainer.updates)
    for trainer.updates in range(1, 100):
        trainer.publisher.offer(trainer)
        if (latest := trainer.publisher.latest).version not in versions:
            versions.add(latest.version)
            for _ in range(actors):
                latest.parcel(Encoding(True))
    assert set(np.diff(sorted(versions))) == {interval}
