import numpy as np
import pytest
import torch

import rljob
from rljob.envs.agents import agents_of
from rljob.envs.batched.vectorize import make_batch
from rljob.envs.make import make_one
from rljob.policies.planning import plan
from tests.learner.actors.peers import over_the_wire
from tests.support import collector, job, train

TURNS = "tests.envs.turn_games:Turns"


def prepared(environment, count=1, **spec):
    made = job(environment, **spec)
    _, policies = plan(made, agents_of(make_one(made.spec.environment)))
    policy = policies["default"]
    return make_batch(made.spec.environment, {"default": policy.group}, count), policy


def first_episodes(envs, policy, steps):
    """For each lane, the rewards of its first episode, and whether that was terminated."""
    games, rewards, ends = collector(envs, policy, 2), [[] for _ in range(2 * envs.count)], {}
    for _ in range(steps // 2):
        unroll = games.collect(2).unrolls["default"]
        for time, lane in np.argwhere(unroll.valid[:-1]):
            if lane not in ends:
                rewards[lane].append(float(unroll.reward[time, lane]))
                if not unroll.valid[time + 1, lane]:
                    ends[lane] = bool(unroll.terminated[time, lane])
    return rewards, [ends[lane] for lane in range(len(rewards))]


def expected(order, agent):
    """What comes before an agent's first move goes to that move."""
    rewards = [0] * order.count(agent)
    for time, mover in enumerate(order, 1):
        rewards[max(0, order[:time].count(agent) - 1)] += time * (1 if mover == agent else 100)
    return rewards


@pytest.mark.parametrize("seed", range(12))
def test_a_step_gathers_every_reward_until_the_agents_next_move(seed):
    dice = np.random.default_rng(seed)
    order = "".join(dice.permutation([*"ab", *dice.choice([*"aaab"], dice.integers(20))]))
    kwargs = {"order": order, "truncates": bool(seed % 2)}
    rewards, terminated = first_episodes(*prepared({"factory": TURNS, "kwargs": kwargs}, 2), 30)
    assert rewards == [expected(order, "a"), expected(order, "b")] * 2
    assert terminated == [not seed % 2] * 4


def test_each_row_keeps_its_own_observation_info_and_executed_action():
    game = prepared({"factory": "tests.envs.turn_games:Shielded"}, 8, connectors={"agent": []})
    unrolls, episodes, *_ = collector(*game, 2, info_keys=["sum(time)"]).collect(2)
    unroll = unrolls["default"]
    assert unroll.action.tolist() == [[1] * 16] * 2
    assert unroll.observation[2].ravel().tolist() == [0, 1] * 8
    assert 0 < unroll.overridden.sum() < 32
    assert sorted(episodes["default"].infos[:, 0]) == [1 + 3] * 8 + [2 + 4] * 8


def test_only_an_agent_that_is_to_move_goes_through_the_network():
    envs, policy = prepared({"factory": TURNS, "kwargs": {"order": "aaaab"}})
    games, act, seen = collector(envs, policy, 50), policy.act, []

    def noting(inputs, explore):
        seen.extend(inputs.valid)
        return act(inputs, explore)

    policy.act = noting
    games.collect(50)
    assert all(seen)
    # A game takes five rows, as its busiest agent has four moves and an end.
    assert abs(len(seen) - 50) <= 5


@pytest.mark.parametrize("steps", [1, 3, 8])
def test_the_stacks_and_states_of_a_lane_that_runs_ahead_reach_their_unrolls(steps):
    stacking = {"agent": [{"name": "StackFrames", "parameters": {"frames": 3}}]}
    game = {"factory": TURNS, "kwargs": {"order": "b" + "a" * 19 + "bab"}}
    envs, policy = prepared(game, 2, connectors=stacking, model={"core": {"size": 8}})
    torch.nn.init.normal_(policy.network.policy.outputs.weight)
    games = collector(envs, policy, steps)
    for _ in range(48 // steps):
        unroll = games.collect(steps).unrolls["default"].to(policy.device)
        log_probs = policy.network.policy(policy.network(unroll.inputs())[0]).log_prob(
            unroll.action
        )
        valid = unroll.valid[:-1]
        torch.testing.assert_close(log_probs[valid], unroll.extras["log_prob"][valid])


@pytest.mark.parametrize("game", ["kuhn_poker", "tic_tac_toe", "matrix_rps"])
def test_an_openspiel_game_is_played_to_its_end_and_sums_to_zero(game):
    environment = {"factory": "shimmy:OpenSpielCompatibilityV0", "kwargs": {"game_name": game}}
    rewards, terminated = first_episodes(*prepared(environment, 20), 8)
    returns = np.reshape([sum(each) for each in rewards], (20, 2))
    assert all(terminated)
    assert returns.any()
    assert not returns.sum(axis=1).any()


@pytest.mark.parametrize(
    ("algorithm", "model"),
    [
        ({"ppo": {"unrollLength": 8, "batchSize": 64, "epochs": 2, "learningRate": 0.01}}, {}),
        ({"impala": {"unrollLength": 8, "batchSize": 64, "learningRate": 0.01}}, {"core": {}}),
        ({"dqn": {"learningStarts": 100, "replayRatio": 8}}, {}),
    ],
)
def test_a_reward_that_comes_after_the_others_move_is_learned(tmp_path, algorithm, model):
    environment, few = {"factory": "tests.envs.turn_games:Higher"}, {"envsPerActor": 8}
    result = train(tmp_path, environment, algorithm=algorithm, model=model, actors=few)
    assert result.reason == "BudgetSpent", result.message
    policy = rljob.Policy.load(tmp_path / "policy")
    assert [policy.act([time], agent_id=agent) for time, agent in enumerate("ab")] == [1, 1]


@pytest.mark.parametrize("model", [{}, {"core": {"size": 8}}], ids=["plain", "recurrent"])
def test_it_is_learned_with_central_inference_too(tmp_path, monkeypatch, model):
    over_the_wire(monkeypatch)
    ppo = {"ppo": {"unrollLength": 8, "batchSize": 64, "epochs": 2, "learningRate": 0.01}}
    actors = {"envsPerActor": 16, "inference": "central"}
    result = train(
        tmp_path,
        {"factory": "tests.envs.turn_games:Higher"},
        algorithm=ppo,
        actors=actors,
        model=model,
    )
    assert result.reason == "BudgetSpent", result.message
    policy = rljob.Policy.load(tmp_path / "policy")
    assert [policy.act([time], agent_id=agent) for time, agent in enumerate("ab")] == [1, 1]
