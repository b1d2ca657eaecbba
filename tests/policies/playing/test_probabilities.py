import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from rljob import InputError, Policy
from rljob.envs.agents import SOLE_AGENT, AgentSpaces
from rljob.policies import planning
from tests.learner.small import small
from tests.support import job, train

SEEN = np.array([0.5, -1], np.float32)
DRAWS = 4000


def untrained(algorithm, action, observation=None, **spec):
    torch.manual_seed(0)
    agents = {SOLE_AGENT: AgentSpaces(observation or Box(-9, 9, (2,)), action)}
    _, policies = planning.plan(job(algorithm=algorithm, **spec), agents)
    network = policies["default"].network
    for parameter in network.parameters():
        parameter.data.normal_(std=0.3)
    getattr(network, "trained", torch.ones(())).fill_(True)
    return Policy(policies)


@pytest.mark.parametrize("algorithm", [{"ppo": {}}, {"dqn": {"epsilon": 0.4}}])
def test_actions_are_drawn_with_the_probabilities_that_are_given(algorithm):
    action = Dict(a=Discrete(3, start=5), b=MultiDiscrete([2, 3]), c=MultiBinary(2))
    policy = untrained(algorithm, action, model={"hiddenSizes": [8]})
    given, drawn = policy.probabilities(SEEN), policy.act_batch([SEEN] * DRAWS, explore=True)
    a, b, c = (np.array([each[key] for each in drawn]) for key in "abc")
    assert np.bincount(a - 5) / DRAWS == pytest.approx(given["a"], abs=0.03)
    assert np.bincount(b[:, 1]) / DRAWS == pytest.approx(given["b"][1], abs=0.03)
    assert c.mean(0) == pytest.approx(given["c"], abs=0.03)


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_a_forbidden_action_has_no_probability(algorithm):
    policy = untrained(
        {algorithm: {}}, Discrete(3), Dict(x=Box(-9, 9, (2,)), action_mask=MultiBinary(3))
    )
    given = policy.probabilities({"x": SEEN, "action_mask": np.array([1, 0, 1], np.int8)})
    assert (given[1], given.sum()) == (0, pytest.approx(1))


@pytest.mark.parametrize(("algorithm", "undo"), [("ppo", np.array), ("sac", np.arctanh)])
def test_a_continuous_action_has_a_mean_and_a_deviation(algorithm, undo):
    spec = {"model": {"hiddenSizes": [4]}, "connectors": {"action": []}}
    policy = untrained({algorithm: {}}, Box(-99, 99, (2,)), **spec)
    given, drawn = policy.probabilities(SEEN), undo(policy.act_batch([SEEN] * DRAWS, explore=True))
    assert drawn.mean(0) == pytest.approx(given["mean"], abs=0.08)
    assert drawn.std(0) == pytest.approx(given["deviation"], rel=0.05)


def test_asking_does_not_move_a_memory_on():
    spec = {
        "model": {"core": {"type": "lstm", "size": 4}},
        "connectors": {"agent": [{"name": "StackFrames"}]},
    }
    curious, plain = (untrained({"ppo": {}}, Box(-9, 9, (1,)), **spec) for _ in range(2))
    for step in range(4):
        seen = SEEN * step
        mean, _ = curious.probabilities(seen, reward=1.0)["mean"], curious.value(seen)
        action = plain.act(seen, reward=1.0)
        assert curious.act(seen, reward=1.0) == action == pytest.approx(9 * mean.clip(-1, 1))


class Paid:
    """Every episode is one step that earns 7."""

    def __new__(cls, continuous):
        from tests.simulators import Endless

        env = Endless(1, terminates=True, reward=7.0)
        env.action_space = Box(-1, 1, (1,)) if continuous else Discrete(2)
        return env


@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "r2d2", "sac", "xqc"])
def test_a_value_is_in_the_units_of_the_rewards(tmp_path, algorithm):
    is_soft = algorithm in ("sac", "xqc")
    more = {"updatesPerStep": 0.5} if is_soft else {} if algorithm == "ppo" else {"replayRatio": 16}
    spec = small(algorithm, 320, {"learningRate": 0.03} | more, learner={"compile": False})
    spec["environment"] = {"factory": f"{__name__}:Paid", "kwargs": {"continuous": is_soft}}
    train(tmp_path, **spec)
    assert Policy.load(tmp_path / "policy").value(0) == pytest.approx(7, rel=0.15)


def test_a_clone_has_probabilities_and_no_value():
    policy = untrained({"bc": {}}, Discrete(2), dataset={"uri": "log.csv"})
    assert policy.probabilities(SEEN).sum() == pytest.approx(1)
    with pytest.raises(InputError, match="bc learns no value"):
        policy.value(SEEN)
