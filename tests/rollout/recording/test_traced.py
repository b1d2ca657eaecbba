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
from rljob.rollout.recording.traced import fits_one_step
from rljob.rollout.self_play.opponents import Move, PolicyPlayer
from rljob.rollout.self_play.traced_opponent import TracedOpponent
from rljob_proto.messages import Credit
from tests.execution.support import compiling, needs_compiler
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


def planned_for(pipeline, core, factory="Mixed"):
    listed = PIPELINES[pipeline] and [{"name": name} for name in PIPELINES[pipeline]]
    model = {"hiddenSizes": [8], "core": {"type": core, "size": 8}}
    made = job({"factory": f"{__name__}:{factory}"}, connectors={"agent": listed}, model=model)
    torch.manual_seed(0)
    [policy] = plan(made, agents_of(Mixed()))[1].values()
    torch.nn.init.normal_(policy.network.policy.outputs.weight)
    return made.spec.environment, policy


def collected(environment, planned, **how):
    """Several unrolls, between which the weights and the statistics change."""
    policy, each = TorchPolicy(planned.spec), []
    policy.load_weights(planned.weights())
    torch.manual_seed(0)
    actor = collector(make_batch(environment, {"default": policy.group}, 3), policy, 5, **how)
    for _ in range(6):
        each.append((actor.collect(5), observed := policy.agent_pipeline.take_observed()))
        policy.agent_pipeline.merge_statistics(observed)
        weights = policy.weights().items()
        policy.load_weights({k: np.array(v * 0.9) if "network" in k else v for k, v in weights})
    assert any(one.unrolls["default"].overridden.any() for one, _ in each)
    return each, actor


def assert_close(first, second):
    optree.tree_map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-4), first, second)


@pytest.mark.parametrize("core", ["none", "lstm"])
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_the_step_records_what_the_connectors_and_the_network_give_one_by_one(
    pipeline, core, monkeypatch
):
    # With no chance in the choice, both must take the same path.
    monkeypatch.setattr(ActionDistribution, "sample", lambda own, _: own.mode())
    environment, policy = planned_for(pipeline, core)
    assert fits_one_step(policy)
    assert_close(*(collected(environment, policy, traces=each)[0] for each in (True, False)))


class Meddling(Mixed):
    def step(self, action):
        torch.set_default_dtype(torch.float64)
        torch.manual_seed(0)
        return super().step(action)


@pytest.mark.slow
@needs_compiler
def test_the_compiled_step_records_the_same_whatever_the_simulator_sets():
    replayed, _ = collected(*planned_for("stacked", "lstm", "Mixed"))
    compiled, actor = collected(*planned_for("stacked", "lstm", "Meddling"), executor=compiling())
    assert actor._lanes["default"].ignores_settings
    assert torch.get_default_dtype() == torch.float32
    assert_close(compiled, replayed)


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
    monkeypatch.setattr(ActionDistribution, "sample", lambda own, _: own.mode())
    traced = PolicyPlayer([TracedOpponent(policy, 4, Executor(policy.device))])
    plain = PolicyPlayer([LocalAct(policy, "opposing")])
    for count in (4, 1, 3, 2, 5, 4):
        rows = [Row(env.reset(seed=10 * count + index)[0], valid=True) for index in range(count)]
        moves = [Move(index, env, "agent", row) for index, row in enumerate(rows)]
        optree.tree_map(
            partial(np.testing.assert_allclose, atol=1e-4), traced.act(moves), plain.act(moves)
        )
