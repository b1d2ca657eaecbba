"""The learner and a saved policy each compute again what the actor computed."""

import numpy as np
import optree
import pytest
import torch

from rljob import Policy, spaces
from rljob.envs.agents import agents_of
from rljob.envs.batched.vectorize import make_batch
from rljob.envs.make import make_one
from rljob.policies import planning, policy_files
from rljob.policies.torch_policy import weights_of
from rljob.rollout.collector import lanes_for
from rljob.rollout.local_act import LocalAct
from tests.support import job, next_unroll, sampler

ALONE, CROWD = "tests.learning.envs:Jumble", "tests.learning.games:Crowd"
ENVS = 3
CONNECTORS = [
    {"name": "ClipRewards"},
    {"name": "NormalizeObservations"},
    {"name": "StackFrames", "parameters": {"frames": 3}},
]


def planned(factory, steps=8, core="lstm"):
    """A policy whose outputs depend strongly on its inputs, unlike a new one's."""
    wanted = job(
        {"factory": factory},
        algorithm={"impala": {"unrollLength": steps, "batchSize": steps}},
        model={"torso": "impalaSmall", "core": {"type": core, "size": 16}},
        connectors={"agent": CONNECTORS},
        learner={"precision": "float32"},
    )
    torch.manual_seed(0)
    filled, policies = planning.plan(wanted, agents_of(make_one(wanted.spec.environment)))
    [policy] = policies.values()
    torch.nn.init.normal_(policy.network.policy.outputs.weight, std=0.5)
    statistics = policy.agent_pipeline.statistics()
    policy.agent_pipeline.load_statistics({name: each + 2 for name, each in statistics.items()})
    return filled.spec, policies, policy


@pytest.mark.parametrize(
    ("factory", "steps", "core"),
    [(ALONE, 8, "lstm"), (ALONE, 1, "lstm"), (ALONE, 2, "none"), (CROWD, 5, "lstm")],
)
def test_the_learners_unroll_reproduces_the_actors_log_probabilities(factory, steps, core):
    spec, policies, policy = planned(factory, steps, core)
    actor, starts, overrides = sampler(spec, policies, ENVS), 0, 0
    for _ in range(40 // steps):
        unroll = next_unroll(actor).to(torch.device("cpu"))

        features, _ = policy.network(unroll.inputs())
        distribution = policy.network.policy(features, unroll.action_mask[:-1])

        chosen = unroll.valid[:-1] & ~unroll.overridden
        torch.testing.assert_close(
            distribution.log_prob(unroll.action)[chosen],
            unroll.extras["log_prob"][chosen],
            atol=2e-4,
            rtol=0,
        )
        starts += int((unroll.first[:-1] & chosen).sum())
        overrides += int(unroll.overridden.sum())
    assert min(starts, overrides) > 3 * ENVS


@pytest.mark.parametrize("factory", [ALONE, CROWD])
def test_a_saved_policy_follows_the_actor_in_every_environment_and_agent(factory, tmp_path):
    spec, policies, policy = planned(factory)
    policy_files.save(tmp_path, [policy.spec], weights_of(policies))
    saved = Policy.load(tmp_path)
    agents, observation_space, action_space = policy.group
    envs = make_batch(spec.environment, {"default": policy.group}, ENVS)
    lanes = lanes_for(envs, LocalAct(policy, "evaluation"))
    step, starts, overrides = envs.reset(np.random.SeedSequence(0))["default"], 0, 0

    for _ in range(25):
        lanes.see(step)
        lanes.ask()
        wanted = spaces.unstack(action_space, actions := lanes.answer())
        observations = spaces.unstack(observation_space, step.observation)
        for lane in np.flatnonzero(step.valid).tolist():
            who = {"env_id": f"env {lane // len(agents)}", "agent_id": agents[lane % len(agents)]}
            if step.first[lane]:
                saved.reset(**who)
            executed = step.executed.get(lane)
            action = saved.act(
                observations[lane], **who, reward=step.reward[lane], executed_action=executed
            )
            optree.tree_map(assert_close, action, wanted[lane])
            starts += int(step.first[lane])
            overrides += executed is not None
        step = envs.step({"default": actions})["default"]
    assert min(starts, overrides) > ENVS


def assert_close(given, wanted):
    np.testing.assert_allclose(given, wanted, atol=1e-4)
