"""The connectors and the network as one step."""

from functools import partial

import gymnasium as gym
import numpy as np
import optree
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from rljob.algorithms.actor_critic.acting import SampledActing
from rljob.envs.agents import agents_of
from rljob.envs.batched.vectorize import make_batch
from rljob.envs.games.base import Row
from rljob.envs.make import make_one
from rljob.execution import Executor
from rljob.networks.distributions import ActionDistribution
from rljob.policies.planning import plan
from rljob.policies.torch_policy import TorchPolicy
from rljob.rollout.local_act import LocalAct
from rljob.rollout.opponents import Move, PolicyPlayer
from rljob.rollout.traced import fits_one_step
from rljob.rollout.traced_opponent import TracedOpponent
from rljob_proto.messages import Credit
from tests.support import collector, job, sampler


class Mixed(gym.Env):
    """What it shows and pays depends on the action as it arrives."""

    observation_space = Dict(
        level=Box(-np.inf, np.inf, (), np.float64),
        board=Box(-3, 3, (2, 2), np.int8),
        kind=Discrete(3, start=-1),
        action_mask=MultiBinary(5),
    )
    action_space = Dict(
        push=Box(1, 4, (2,)),
        count=Box(0, 9, (), np.int32),
        pick=MultiDiscrete([2, 3], start=[4, 0]),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._seen(0), {}

    def step(self, action):
        assert action in self.action_space
        total, random = sum(np.sum(each) for each in action.values()), self.np_random
        instead = {"push": [2, 3], "count": 1, "pick": [5, 2]}
        info = {"executed_action": instead} if random.random() < 0.2 else {}
        return self._seen(total), total - 12, random.random() < 0.1, random.random() < 0.1, info

    def _seen(self, level):
        random = self.np_random
        mask = np.append(random.permutation([0, 1]), random.permutation([0, 1, 1]))
        board, kind = random.integers(-3, 4, (2, 2)), random.integers(-1, 2)
        return {"level": 100 + level, "board": board, "kind": kind, "action_mask": mask}


PIPELINES = {
    "default": None,
    "stacked": ["NormalizeObservations", "ClipRewards", "AddPreviousAction", "StackFrames"],
    "flat": ["StackFrames", "FlattenObservations", "NormalizeObservations"],
}


@pytest.mark.parametrize("core", ["none", "lstm"])
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_the_step_records_what_the_connectors_and_the_network_give_one_by_one(
    pipeline, core, monkeypatch
):
    listed = PIPELINES[pipeline] and [{"name": name} for name in PIPELINES[pipeline]]
    model = {"hiddenSizes": [8], "core": {"type": core, "size": 8}}
    made = job({"factory": f"{__name__}:Mixed"}, connectors={"agent": listed}, model=model)
    [planned] = plan(made, agents_of(Mixed()))[1].values()
    torch.nn.init.normal_(planned.network.policy.outputs.weight)
    # With no chance in the choice, both must take the same path.
    monkeypatch.setattr(ActionDistribution, "sample", ActionDistribution.mode)

    def collected(traces):
        policy, each = TorchPolicy(planned.spec), []
        policy.load_weights(planned.weights())
        envs = make_batch(made.spec.environment, {"default": policy.group}, 3)
        actor = collector(envs, policy, 5, traces)
        for _ in range(6):
            each.append((actor.collect(5), observed := policy.agent_pipeline.take_observed()))
            policy.agent_pipeline.merge_statistics(observed)
            policy.load_weights(
                {k: np.array(v * 0.9) if "network" in k else v for k, v in policy.weights().items()}
            )
        return each

    traced, plain = collected(True), collected(False)
    assert fits_one_step(planned)
    assert all(
        any(each.unrolls["default"].overridden.any() for each, _ in o) for o in (traced, plain)
    )
    optree.tree_map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-4), traced, plain)


def test_the_python_of_a_traced_step_runs_only_at_first(monkeypatch):
    act, calls = SampledActing.act, []
    monkeypatch.setattr(SampledActing, "act", lambda *a, **k: calls.append(0) or act(*a, **k))
    planned, policies = plan(job(), agents_of(gym.make("CartPole-v1")))
    actor = sampler(planned.spec, policies, envs=2)
    for _ in range(4):
        actor.collect(Credit())
    calls.clear()
    assert len(np.unique(actor.collect(Credit()).unrolls["default"].action)) == 2
    assert not calls


def test_a_traced_step_follows_the_settings_and_the_actors_place():
    made = job(algorithm={"apex": {"unrollLength": 4, "epsilonSpread": 1}})
    planned, policies = plan(made, agents_of(make_one(made.spec.environment)))
    actor = sampler(planned.spec, policies, envs=2)
    for _ in range(5):
        actor.collect(Credit())
    unroll = actor.collect(Credit(1, 2, {"algorithm.epsilon": 0.5})).unrolls["default"]
    np.testing.assert_allclose(unroll.extras["epsilon"], [[0.5 ** (4 / 3), 0.25]] * 4, 1e-6)


def test_a_users_subclass_of_a_built_in_acting_is_not_traced():
    [policy] = plan(job(), agents_of(gym.make("CartPole-v1")))[1].values()
    assert fits_one_step(policy)
    policy.acting = type("Own", (type(policy.acting),), {"__module__": "mine"})(
        policy.network, None
    )
    assert not fits_one_step(policy)


def test_an_opponents_step_moves_as_its_policy_does_in_batches_of_any_size(monkeypatch):
    made, env = job({"factory": f"{__name__}:Mixed"}), Mixed()
    [policy] = plan(made, agents_of(env))[1].values()
    torch.nn.init.normal_(policy.network.policy.outputs.weight)
    monkeypatch.setattr(ActionDistribution, "sample", ActionDistribution.mode)
    traced = PolicyPlayer([TracedOpponent(policy, 4, Executor(policy.device))])
    plain = PolicyPlayer([LocalAct(policy, "opposing")])
    for count in (4, 1, 3, 2, 5, 4):
        rows = [Row(env.reset(seed=10 * count + index)[0], valid=True) for index in range(count)]
        moves = [Move(index, env, "agent", row) for index, row in enumerate(rows)]
        optree.tree_map(
            partial(np.testing.assert_allclose, atol=1e-4), traced.act(moves), plain.act(moves)
        )
