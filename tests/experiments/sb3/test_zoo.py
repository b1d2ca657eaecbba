import math

import pytest

from rljob import InputError
from rljob.experiments.sb3.zoo import convert
from rljob.spec import parse_job
from rljob_cli.training.convert import convert as command

ENTRY = """
Pendulum-v1: &base
  n_timesteps: !!float 3e4
  policy: MlpPolicy
"""


def converted(tmp_path, algorithm, more, env_id="Pendulum-v1"):
    (file := tmp_path / f"{algorithm}.yml").write_text(ENTRY + more)
    found = convert(file, env_id, None)
    return parse_job(found.manifest).spec, found


def test_ppo_gets_the_entrys_settings_and_otherwise_their_defaults(tmp_path):
    more = """
  n_envs: 3
  normalize: true
  learning_rate: lin_2e-3
  clip_range: lin_0.3
  ent_coef: 1e-3
  policy_kwargs: "dict(log_std_init=-1, activation_fn=nn.ReLU,
                       net_arch=dict(pi=[32], vf=[32]))"
"""
    spec, found = converted(tmp_path, "ppo", more)
    own, [schedule] = spec.algorithm.ppo, spec.schedules
    assert (own.learning_rate, own.learning_rate_schedule) == (2e-3, "linear")
    assert (own.unroll_length, own.batch_size, own.entropy_weight) == (2048, 64, 1e-3)
    assert (schedule.target, schedule.points) == ("algorithm.clipRatio", [[0, 0.3], [30_000, 0]])
    assert (spec.model.hidden_sizes, spec.model.activation) == ([32], "relu")
    assert spec.model.initial_deviation == pytest.approx(math.exp(-1), rel=1e-5)
    names = [each.name for each in (*spec.connectors.agent, *spec.connectors.action)]
    assert (names, spec.actors.envs_per_actor) == (["NormalizeObservations", "ClipActions"], 3)
    assert found.unmatched == found.differences == []


@pytest.mark.parametrize(
    ("more", "ratio", "period"),
    [
        ("train_freq: 100, gradient_steps: 50, target_update_interval: 10", 16, 50),
        ("train_freq: 4, gradient_steps: -1, target_update_interval: 300", 32, 300),
        ("n_envs: 2, target_update_interval: 800", 4, 100),
    ],
)
def test_dqn_updates_and_copies_its_target_as_often(tmp_path, more, ratio, period):
    spec, _ = converted(tmp_path, "dqn", f"CartPole-v1: {{<<: *base, {more}}}", "CartPole-v1")
    own = spec.algorithm.dqn
    assert (own.replay_ratio, own.target_period, own.double) == (ratio, period, False)


def test_sac_takes_its_temperature_and_hindsight(tmp_path):
    more = "  ent_coef: auto_0.5\n  replay_buffer_class: HerReplayBuffer\n"
    spec, found = converted(
        tmp_path, "sac", more + "  replay_buffer_kwargs: dict(n_sampled_goal=3)"
    )
    own = spec.algorithm.sac
    assert (own.temperature, own.learn_temperature, own.hindsight.share) == (0.5, True, 0.75)
    assert not found.unmatched


def test_a_setting_with_no_counterpart_is_named_and_only_left_out_on_request(tmp_path, capsys):
    converted(
        tmp_path, "ppo", "  use_sde: true\n  policy_kwargs: dict(activation_fn=nn.GELU)\n  tau: 0"
    )
    with pytest.raises(
        InputError, match=r"use_sde=True, tau=0, policy_kwargs\.activation_fn='nn\.GELU'"
    ):
        command(tmp_path / "ppo.yml", "Pendulum-v1")
    command(tmp_path / "ppo.yml", "Pendulum-v1", partly=True)
    assert capsys.readouterr().out.startswith("# use_sde=True has no counterpart")


@pytest.mark.parametrize(
    ("more", "env_id", "problem"),
    [
        ("  policy_kwargs: \"open('x', 'w')\"", "Pendulum-v1", "only values and names"),
        ("  n_steps: many", "Pendulum-v1", "unrollLength"),
        ("  frame_stack: [1]", "Pendulum-v1", "wrong kind"),
        ("  learning_rate: cos_3", "Pendulum-v1", "neither a number nor lin_NUMBER"),
        ("default: *base", "Pendulun-v1", "did you mean Pendulum-v1"),
        ("  x: !!python/object/apply:os.getcwd []", "Pendulum-v1", "not plain YAML"),
    ],
)
def test_a_bad_entry_gets_one_line_and_nothing_in_it_is_run(tmp_path, more, env_id, problem):
    with pytest.raises(InputError, match=problem):
        converted(tmp_path, "ppo", more, env_id)
