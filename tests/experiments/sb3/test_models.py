import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import rljob
from rljob import InputError
from rljob_cli.training import single_process

VECTOR = Box(-50, 50, (3,))
PARTS = Dict(
    [("z", VECTOR), ("a", Discrete(3)), ("m", Box(0, 9, (2, 2), np.uint8))], sort_keys=False
)
PICTURE = Box(0, 255, (40, 44, 3), np.uint8)
TORQUE = Box(np.float32([-2, 0]), np.float32([2, 10]))


class Noise(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {}


def model_of(kind, env, normalize=None, **more):
    env = make_vec_env(env, seed=0)
    if normalize is not None:
        env = VecNormalize(env, **normalize)
        env.reset()
        for _ in range(20):
            env.step(np.array([env.action_space.sample()]))
    space = env.observation_space
    name = (
        "MultiInputPolicy"
        if isinstance(space, Dict)
        else "CnnPolicy"
        if space == PICTURE
        else "MlpPolicy"
    )
    model = kind(name, env, seed=0, **more | ({} if kind is sb3.PPO else {"buffer_size": 200}))
    for parameter in model.policy.parameters():
        parameter.data.add_(torch.randn_like(parameter) * 0.3 / parameter[0].numel() ** 0.5)
    return model


def their_value(model, seen):
    tensor, policy = model.policy.obs_to_tensor(seen)[0], model.policy
    with torch.no_grad():
        if isinstance(model, sb3.SAC):
            return float(min(policy.critic(tensor, policy.actor(tensor, deterministic=True))))
        return float(
            (policy.q_net if isinstance(model, sb3.DQN) else policy.predict_values)(tensor).max()
        )


@pytest.mark.parametrize(
    ("kind", "seen", "action", "normalize", "more"),
    [
        (sb3.PPO, VECTOR, TORQUE, {"clip_obs": 1.0}, {}),
        (sb3.PPO, PARTS, MultiDiscrete([2, 3]), {"norm_obs_keys": ["z"]}, {}),
        (sb3.PPO, Discrete(5), MultiBinary(3), None, {"policy_kwargs": {"net_arch": []}}),
        (sb3.PPO, PICTURE, Discrete(4), None, {}),
        (
            sb3.PPO,
            VECTOR,
            TORQUE,
            None,
            {"use_sde": True, "policy_kwargs": {"squash_output": True}},
        ),
        (sb3.SAC, VECTOR, TORQUE, None, {"ent_coef": 0.1, "train_freq": (1, "episode")}),
        (sb3.SAC, PARTS, TORQUE, {"norm_obs_keys": ["z"]}, {"policy_kwargs": {"net_arch": [9]}}),
        (sb3.DQN, VECTOR, Discrete(4), None, {"learning_rate": lambda left: 1e-3 * left}),
        (sb3.DQN, PARTS, Discrete(4), {"norm_obs_keys": ["z"]}, {}),
        (sb3.DQN, PICTURE, Discrete(4), None, {}),
    ],
)
def test_an_imported_model_acts_and_values_as_the_original(
    tmp_path, kind, seen, action, normalize, more
):
    model = model_of(kind, lambda: Noise(seen, action), normalize, **more)
    rljob.from_sb3(model, out=tmp_path / "run")
    policy, normalizer = rljob.Policy.load(tmp_path / "run/policy"), model.get_vec_normalize_env()
    scale = normalizer.ret_rms.var**0.5 if normalizer else 1
    seen.seed(1)
    for raw in (seen.sample() for _ in range(20)):
        own = normalizer.normalize_obs(raw) if normalizer else raw
        np.testing.assert_allclose(
            policy.act(raw), model.predict(own, deterministic=True)[0], atol=1e-4
        )
        assert policy.value(raw) == pytest.approx(
            scale * their_value(model, own), rel=1e-3, abs=1e-4
        )


@pytest.mark.parametrize(
    ("kind", "name"), [(sb3.PPO, "Pendulum-v1"), (sb3.DQN, "CartPole-v1"), (sb3.SAC, "Pendulum-v1")]
)
def test_the_folder_is_a_run_that_is_played_and_trained_on(tmp_path, kind, name):
    more = {"n_steps": 64} if kind is sb3.PPO else {}
    model = model_of(kind, lambda: gym.make(name, max_episode_steps=7), {}, **more)
    policy, run = rljob.from_sb3(model, out=tmp_path / "run"), rljob.Run(tmp_path / "run")
    assert run.evaluate(2)["meanLength"] == 7
    spec = run.job.spec
    checkpoint = spec.checkpoint.changed(init_from=str(run.folder))
    later = run.job.changed(
        spec=spec.changed(checkpoint=checkpoint, stop=spec.stop.changed(env_steps=8))
    )
    single_process.train(later, tmp_path / "later")
    seen = np.full(model.observation_space.shape, 0.1, np.float32)
    assert rljob.Run(tmp_path / "later").policy.value(seen) == pytest.approx(
        policy.value(seen), rel=0.5
    )


@pytest.mark.parametrize(
    ("kind", "more", "cause"),
    [
        (sb3.PPO, {"policy_kwargs": {"activation_fn": torch.nn.GELU}}, "activation_fn GELU"),
        (sb3.SAC, {"use_sde": True}, "use_sde"),
        (sb3.TD3, {}, "not TD3"),
    ],
)
def test_what_has_no_counterpart_is_refused_by_name(tmp_path, kind, more, cause):
    with pytest.raises(InputError, match=cause):
        rljob.from_sb3(model_of(kind, "Pendulum-v1", **more), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_model_that_acts_in_its_own_way_is_refused(tmp_path):
    model = model_of(sb3.PPO, "Pendulum-v1")
    model.policy.action_net.register_forward_hook(lambda _module, _given, mean: mean + 0.1)
    with pytest.raises(InputError, match="acts otherwise"):
        rljob.from_sb3(model, out=tmp_path / "run")


def test_no_manifest_stands_for_a_wrapper_whose_statistics_it_lacks(tmp_path, capsys):
    model = sb3.PPO("MlpPolicy", gym.wrappers.NormalizeObservation(gym.make("Pendulum-v1")))
    rljob.from_sb3(model, out=tmp_path / "run")
    assert "statistics stay behind" in capsys.readouterr().err
    assert [each.name for each in (tmp_path / "run").iterdir()] == ["policy"]


def test_a_setting_that_further_training_lacks_is_named(tmp_path, capsys):
    rljob.from_sb3(model_of(sb3.DQN, "CartPole-v1", tau=0.5), out=tmp_path / "run")
    assert "goes without tau=0.5, which" in capsys.readouterr().err
