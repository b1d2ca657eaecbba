import functools
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete, Sequence, Text
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from rljob import InputError, spaces
from rljob.connectors import Inputs, Memory
from rljob.envs.batched.single_agent import PlainBatch
from rljob.envs.make import make_one
from rljob.spec.sections.agents import Environment
from tests.connectors.support import completed
from tests.envs.support import HERE, SEED, Walk, batch, register, started

THIS = __name__


def configured(config):
    config.pop("size")
    return Walk()


def buggy(size):
    return Walk(length=size)


@functools.cache
def always_the_same():
    return Walk()


def declaring(observations, actions):
    env, kinds = Walk(), {"text": Text(5), "list": Sequence(Discrete(2)), "choice": Discrete(2)}
    env.observation_space, env.action_space = kinds.get(observations), kinds.get(actions)
    return env


def test_an_id_may_name_the_module_that_registers_it(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(gym.registry, "Mine-v0", None)
    del gym.registry["Mine-v0"]
    source = f"import gymnasium\ngymnasium.register('Mine-v0', '{HERE}:Walk', max_episode_steps=1)"
    (tmp_path / "registers_mine.py").write_text(source)
    assert not started(id="registers_mine:Mine-v0").step({"p": [0, 0]})["p"].valid.any()


@pytest.mark.parametrize("form", ["auto", "plain"])
def test_kwargs_reach_either_form(form):
    kwargs = {"max_episode_steps": 2, "sutton_barto_reward": True}
    envs = started(id="CartPole-v1", kwargs=kwargs, vectorization=form)
    steps = [envs.step({"p": np.array([0, 1])})["p"] for _ in range(2)]
    assert [(step.reward[0], step.valid[0]) for step in steps] == [(0, True), (0, False)]


def test_wrappers_apply_innermost_first_even_where_there_is_a_vector_form():
    wrappers = [
        {"name": "gymnasium.wrappers:ClipReward", "kwargs": {"min_reward": 5, "max_reward": 6}},
        {"name": "gymnasium.wrappers:ClipReward", "kwargs": {"min_reward": 0, "max_reward": 3}},
    ]
    envs = started(id="CartPole-v1", wrappers=wrappers)
    assert envs.step({"p": [0, 0]})["p"].reward.tolist() == [3, 3]


def test_each_environment_gets_its_own_copy_of_kwargs():
    assert batch(3, factory=f"{THIS}:configured", kwargs={"config": {"size": 1}}).count == 3


def test_a_vector_form_that_resets_in_the_same_step_is_passed_over(monkeypatch):
    mode = AutoresetMode.SAME_STEP
    register(monkeypatch, Walk, lambda num_envs: SyncVectorEnv([Walk], autoreset_mode=mode))
    monkeypatch.setattr(Walk, "metadata", {"render_modes": []})
    assert type(batch(id="Test-v0")) is PlainBatch


def test_a_vector_form_that_takes_no_time_limit_points_to_the_plain_one(monkeypatch):
    register(monkeypatch, Walk).max_episode_steps = 5
    with pytest.raises(InputError, match=r"`vectorization: plain` would avoid.*max_episode_steps"):
        batch(id="Test-v0")


def test_a_vector_form_alone_is_not_enough(monkeypatch):
    register(monkeypatch, None)
    with pytest.raises(InputError, match="Test-v0 needs an entry_point"):
        batch(id="Test-v0")


def spaces_of(observations, actions):
    return {
        "factory": f"{THIS}:declaring",
        "kwargs": {"observations": observations, "actions": actions},
    }


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"id": "Cartpole-v1"}, "there is no environment Cartpole-v1; did you mean CartPole-v1?"),
        ({"id": "nowhere:Mine-v0"}, "there is no module named nowhere"),
        ({"factory": f"{HERE}:Wlak"}, "has no Wlak; did you mean Walk?"),
        ({"id": "CartPole-v1", "kwargs": {"size": 1}}, "kwargs do not fit CartPole-v1: .* 'size'"),
        ({"factory": f"{THIS}:buggy"}, "missing a required argument: 'size'"),
        ({"factory": "mpe2.simple_spread_v4:parallel_env", "kwargs": {"size": 1}}, "do not fit"),
        ({"factory": "builtins:dict"}, "gave a dict, which is not one Gymnasium"),
        (
            {"id": "CartPole-v1", "wrappers": [{"name": "builtins:repr"}]},
            "builtins:repr gave a str",
        ),
        ({"factory": f"{THIS}:always_the_same"}, "must make a new environment at each call"),
        (spaces_of("choice", "list"), "action_space: Sequence is supported only in observations"),
        (spaces_of("choice", "none"), "action_space: the space None is not supported"),
        (spaces_of("text", "text"), "action_space: Text is supported only in observations"),
    ],
)
def test_a_mistake_in_the_manifest_is_explained_before_any_step(fields, message):
    with pytest.raises(InputError, match=message):
        batch(**fields)


def test_a_wrong_keyword_in_the_users_own_code_keeps_its_traceback(monkeypatch):
    register(monkeypatch, buggy)
    with pytest.raises(TypeError, match="unexpected keyword argument 'length'"):
        make_one(Environment(id="Test-v0", kwargs={"size": 1}))


def test_a_missing_simulator_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid", None)
    with pytest.raises(InputError, match="BabyAI-GoToObj-v0 needs rljob's extra 'minigrid'"):
        make_one(Environment(id="BabyAI-GoToObj-v0"))


@pytest.mark.parametrize(
    ("env_id", "package", "extra"),
    [("Hopper-v5", "mujoco", "mujoco"), ("LunarLander-v3", "Box2D", "box2d")],
)
def test_so_does_one_that_gymnasium_misses(monkeypatch, env_id, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    for name in [each for each in sys.modules if each.startswith(f"gymnasium.envs.{extra}")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(InputError, match=f"^{env_id} needs rljob's extra '{extra}'$"):
        make_one(Environment(id=env_id))


@pytest.mark.parametrize(
    "env_id",
    ["InvertedPendulum-v5", "LunarLanderContinuous-v3", "BabyAI-GoToObj-v0", "Blackjack-v1"],
)
def test_a_real_simulator_plays_whole_episodes_through_the_default_connectors(env_id):
    envs = batch(id=env_id, kwargs={"max_episode_steps": 20})
    _, observation_space, action_space = envs.groups["p"]
    agent, action = completed(observation_space, action_space)
    step, memory, starts = envs.reset(SEED)["p"], Memory(), 0
    for _ in range(25):
        seen = agent(Inputs(step.observation, step.reward, step.first, step.valid), memory)
        assert (
            spaces.unstack(agent.observation_space, seen.observation)[0] in agent.observation_space
        )
        step = envs.step({"p": action(spaces.zeros(action_space, 2))})["p"]
        starts += step.first.sum()
    envs.close()
    assert starts >= 2


def test_an_unknown_id_mentions_the_form_that_imports_a_package():
    with pytest.raises(InputError, match="as in my_package:FlappyBird-v0"):
        make_one(Environment(id="FlappyBird-v0"))


def test_a_wrapper_that_wants_an_array_says_so_and_any_other_bug_keeps_its_traceback():
    def wrapped(name, **kwargs):
        wrapper = {"name": f"gymnasium.wrappers:{name}", "kwargs": kwargs}
        return make_one(Environment.model_validate({"id": "Pendulum-v1", "wrappers": [wrapper]}))

    with pytest.raises(InputError, match="needs a NumPy array for min_action and max_action"):
        wrapped("RescaleAction", min_action=[0], max_action=[1])
    with pytest.raises((AssertionError, TypeError)):
        wrapped("TimeLimit", max_episode_steps=[1, 2])
