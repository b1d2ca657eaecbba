import numpy as np
import pytest

import rljob
from rljob.envs.agents import agents_of
from rljob.envs.batched.vectorize import make_batch
from rljob.envs.make import make_one
from rljob.policies.planning import plan
from rljob.rollout.turn_runner import make_runner
from tests.support import advance, job, train

TURNS = "tests.envs.turn_games:Turns"


def runner_of(environment, count=1):
    made = job(environment)
    _, policies = plan(made, agents_of(make_one(made.spec.environment)))
    groups = {name: policy.group for name, policy in policies.items()}
    envs = make_batch(made.spec.environment, groups, count)
    return make_runner(envs, policies, np.random.SeedSequence(0), training=True)


def first_episodes(runner, steps):
    """For each lane, the rewards of its first episode, and whether that was terminated."""
    acting = runner.start["default"].valid
    rewards, ends = [[] for _ in acting], {}
    for _ in range(steps):
        step = advance(runner)["default"].step
        for lane in np.flatnonzero(acting):
            if lane not in ends:
                rewards[lane].append(float(step.reward[lane]))
                if not step.valid[lane]:
                    ends[lane] = bool(step.terminated[lane])
        acting = step.valid
    return rewards, [ends[lane] for lane in range(len(acting))]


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
    rewards, terminated = first_episodes(runner_of({"factory": TURNS, "kwargs": kwargs}, 2), 30)
    assert rewards == [expected(order, "a"), expected(order, "b")] * 2
    assert terminated == [not seed % 2] * 4


def test_each_row_keeps_its_own_observation_info_and_executed_action():
    runner = runner_of({"factory": "tests.envs.turn_games:Shielded"}, 8)
    runner.policies["default"].agent_pipeline.connectors.clear()
    overridden = 0
    for times in ([1, 2], [3, 4]):
        outputs, step = advance(runner)["default"]
        assert outputs.action.tolist() == [1] * 16
        assert [step.info(lane)["time"] for lane in range(2)] == times
        overridden += len(step.executed)
    assert runner.inputs["default"].observation.ravel().tolist() == [0, 1] * 8
    assert 0 < overridden < 32


def test_only_an_agent_that_is_to_move_goes_through_the_network():
    runner, seen = runner_of({"factory": TURNS, "kwargs": {"order": "aaaab"}}), []
    act = runner.policies["default"].act

    def noting(inputs, explore):
        seen.extend(inputs.valid)
        return act(inputs, explore)

    runner.policies["default"].act = noting
    for _ in range(50):
        advance(runner)
    assert all(seen)
    # A game takes five rows, as its busiest agent has four moves and an end.
    assert abs(len(seen) - 50) <= 5


@pytest.mark.parametrize("game", ["kuhn_poker", "tic_tac_toe", "matrix_rps"])
def test_an_openspiel_game_is_played_to_its_end_and_sums_to_zero(game):
    environment = {"factory": "shimmy:OpenSpielCompatibilityV0", "kwargs": {"game_name": game}}
    rewards, terminated = first_episodes(runner_of(environment, 20), 8)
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


def test_central_inference_is_refused(tmp_path):
    result = train(tmp_path, {"factory": TURNS}, actors={"inference": "central"})
    assert "needs actors.inference: local" in result.message
