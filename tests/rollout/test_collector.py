import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from rljob.envs.agents import agents_of
from rljob.envs.batched.vectorize import batch_of, make_batch
from rljob.envs.make import make_one
from rljob.errors import TrainingError
from rljob.policies.planning import plan
from rljob.rollout.evaluation.playing import Evaluation
from rljob.rollout.local_act import LocalAct
from rljob.rollout.starting.env_maker import EnvMaker
from tests.envs.support import SEED, Scripted, register
from tests.support import collector, job

BOTH_WAYS = pytest.mark.parametrize("traces", [True, False], ids=["traced", "untraced"])


class Lasting(gym.Env):
    """Pays 10 a step, for `steps` steps."""

    observation_space, action_space = Box(0, 9, (1,)), Discrete(2)

    def __init__(self, steps=1):
        self._steps = steps

    def reset(self, *, seed=None, options=None):
        self._time = 0
        return [0], {}

    def step(self, action):
        self._time += 1
        return [1], 10, self._time == self._steps, False, {}


def evaluate(envs, policies, seed, episodes, max_steps):
    acts = {name: LocalAct(policy, "evaluation") for name, policy in policies.items()}
    spec = job().spec
    evaluation = Evaluation(spec, EnvMaker(spec, envs.groups), acts, seed, episodes, max_steps)
    each = evaluation.play(envs, lambda: None)
    return {name: played.agents for name, played in each.items()}


def collected(envs, policies, steps=1, traces=True):
    return collector(envs, policies["default"], steps, traces).collect(steps).unrolls["default"]


def prepared(environment, count=2, **spec):
    manifest = job(environment, **spec)
    _, policies = plan(manifest, agents_of(make_one(manifest.spec.environment)))
    return make_batch(
        manifest.spec.environment, {"default": policies["default"].group}, count
    ), policies


def lasting(*steps, **spec):
    _, policies = prepared({"factory": f"{__name__}:Lasting"}, **spec)
    groups = {"default": policies["default"].group}
    return batch_of("lasting", groups, [Lasting(each) for each in steps]), policies


@BOTH_WAYS
def test_an_executed_action_is_recorded_and_remembered_in_the_models_units(monkeypatch, traces):
    report = {"info": {"executed_action": [4.5]}}
    register(monkeypatch, lambda: Scripted(lambda _: report, Box(0, 6)))
    environment = {"id": "Test-v0", "vectorization": "plain"}
    connectors = {"agent": [{"name": "AddPreviousAction"}]}
    unroll = collected(*prepared(environment, connectors=connectors), 5, traces)
    assert unroll.overridden.all()
    assert unroll.action.tolist() == [[[0.5]] * 2] * 5
    np.testing.assert_equal(unroll.observation["previous_action"], unroll.previous_action)


def failing(batch):
    raise ValueError("mine")


def test_an_exception_in_the_users_inverse_is_not_laid_at_the_environments_door(monkeypatch):
    register(monkeypatch, lambda: Scripted(lambda _: {"info": {"executed_action": [0]}}, Box(0, 6)))
    parameters = {"function": "numpy:exp", "inverse": f"{__name__}:failing"}
    connectors = {"action": [{"name": "MapActions", "parameters": parameters}]}
    envs, policies = prepared({"id": "Test-v0", "vectorization": "plain"}, connectors=connectors)
    with pytest.raises(ValueError, match=r"^mine$"):
        collected(envs, policies)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("function", "weight", "message"),
    [
        ("numpy:arccosh", 0.0, r"after the connectors, observation\[0\] is nan"),
        ("numpy:abs", np.nan, r"action\[0\] is nan"),
        (None, np.nan, r"action\[0\] is nan"),
    ],
)
def test_a_nan_of_the_policys_own_never_reaches_the_environment(
    monkeypatch, function, weight, message
):
    register(monkeypatch, lambda: Scripted(pytest.fail, Box(0, 6)))
    connectors = {"agent": [{"name": "MapObservations", "parameters": {"function": function}}]}
    connectors = connectors if function else {"agent": []}
    envs, policies = prepared({"id": "Test-v0", "vectorization": "plain"}, connectors=connectors)
    policy = policies["default"]
    policy.load_weights({name: np.full_like(old, weight) for name, old in policy.weights().items()})
    with pytest.raises(TrainingError, match=f"Test-v0, policy default: {message}"):
        collected(envs, policies)


@BOTH_WAYS
def test_the_network_sees_clipped_rewards_and_returns_stay_true(traces):
    envs, policies = lasting(3, connectors={"agent": [{"name": "ClipRewards"}]})
    unrolls, episodes, *_ = collector(envs, policies["default"], 5, traces).collect(5)
    assert unrolls["default"].reward.ravel().tolist() == [1, 1, 1, 0, 1]
    assert episodes["default"].returns.tolist() == [30]
    assert evaluate(envs, policies, SEED, 1, 100)["default"].returns.tolist() == [30]


@BOTH_WAYS
def test_only_training_feeds_the_statistics_and_never_with_a_last_observation(traces):
    envs, policies = lasting(2)
    pipeline = policies["default"].agent_pipeline
    evaluate(envs, policies, SEED, 1, 100)
    assert pipeline.take_observed()["0/0/samples"] == 0
    training = collector(envs, policies["default"], 3, traces)
    for samples in (3, 2):
        training.collect(3)
        assert pipeline.take_observed()["0/0/samples"] == samples
