import gymnasium as gym
import numpy as np
import optree
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete

from rljob.envs.agents import agents_of
from rljob.envs.batched.vectorize import make_batch
from rljob.envs.make import make_one
from rljob.policies import planning
from rljob.policies.torch_policy import find_unroll_spec
from rljob_proto.actor_end import ActorEnd
from rljob_proto.expected import Expected
from rljob_proto.experience import UnrollCodec
from rljob_proto.learner_end import LearnerEnd
from rljob_proto.messages import Experience
from rljob_proto.v1 import stream_pb2 as pb
from tests.support import collector, job


class Noise(gym.Env):
    observation_space = Dict(frame=Box(0, 255, (3, 2), np.uint8), kind=Discrete(5))
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        random = self.np_random
        seen = {
            "frame": random.integers(256, size=(3, 2), dtype=np.uint8),
            "kind": random.integers(5),
        }
        return seen, 0.0, random.random() < 0.15, random.random() < 0.1, {}


def stream(the_job, lanes, steps, count):
    """For each unroll: what the actor's network saw, the message, and what is read from it."""
    environment = the_job.spec.environment
    [policy] = planning.plan(the_job, agents_of(make_one(environment)))[1].values()
    unroll_spec = find_unroll_spec(policy, steps, lanes)
    envs = make_batch(environment, {"default": policy.group}, lanes)
    actor, act, seen = collector(envs, policy, steps, traces=False), policy.act, []
    policy.act = lambda inputs, explore: seen.append(inputs.observation) or act(inputs, explore)
    writer, reader = UnrollCodec(unroll_spec), UnrollCodec(unroll_spec)
    for index in range(count):
        seen.clear()
        message = pb.Unroll(**writer.write(actor.collect(steps).unrolls["default"], {}, not index))
        read, _ = reader.read(message, not index)
        yield optree.tree_map(lambda *rows: np.stack(rows), *seen), message, read


@pytest.mark.parametrize("steps", [1, 2, 3, 9])
@pytest.mark.parametrize("frames", [1, 2, 5])
def test_the_learner_rebuilds_every_stack_that_the_actor_saw(frames, steps):
    stacking = [{"name": "StackFrames", "parameters": {"frames": frames}}] if frames > 1 else []
    the_job = job({"factory": "tests.proto.test_experience:Noise"}, connectors={"agent": stacking})
    for seen, _, unroll in stream(the_job, lanes=4, steps=steps, count=12):
        rebuilt = unroll.to(torch.device("cpu")).inputs().observation
        np.testing.assert_equal(optree.tree_map(lambda rows: rows[:-1].numpy(), rebuilt), seen)


def test_a_pong_frame_crosses_the_wire_once_and_compressed():
    _, *later = stream(job("ALE/Pong-v5"), lanes=2, steps=8, count=3)
    for seen, message, _ in later:
        assert seen.shape == (8, 2, 4, 84, 84)
        assert (message.observations[0].dtype, message.observations[0].shape) == (
            "uint8",
            [8, 2, 84, 84],
        )
        assert message.ByteSize() < 8 * 2 * 84 * 84 / 10


def test_an_unroll_that_starts_again_shares_no_frame_with_the_last():
    stacking = [{"name": "StackFrames", "parameters": {"frames": 2}}]
    the_job = job({"factory": f"{__name__}:Noise"}, connectors={"agent": stacking})
    environment = the_job.spec.environment
    [policy] = planning.plan(the_job, agents_of(make_one(environment)))[1].values()
    unroll_spec = find_unroll_spec(policy, 3, 4)
    actor = collector(make_batch(environment, {"default": policy.group}, 4), policy, 3, False)
    writer, reader = ActorEnd(), LearnerEnd()
    writer.expect({"default": unroll_spec})
    expected = Expected(["default"], {"default": unroll_spec}, {}, 0, 0)
    for _ in range(2):
        actor.collect(3)
        unrolls, episodes, *_ = actor.collect(3)
        sent = Experience(0, unrolls, {"default": {}}, episodes, breaks_unrolls=True)
        read = reader.read(writer.write(sent), expected).unrolls["default"]
        np.testing.assert_equal(read.observation, unrolls["default"].observation)
    # Its first frames would be whatever the learner's memory held.
    with pytest.raises(ValueError, match="expected"):
        LearnerEnd().read(writer.write(sent._replace(breaks_unrolls=False)), expected)
