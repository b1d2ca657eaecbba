import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete

from rljob import InputError, Policy
from rljob.envs.agents import AgentSpaces
from rljob.policies import planning, policy_files
from rljob.policies.torch_policy import weights_of
from tests.support import job

FORCES = Box(-1, 1, (2,))
RANDOM = np.random.default_rng(0)
A, B, MORE = (RANDOM.uniform(-3, 3, (6, size)).astype(np.float32) for size in (3, 2, 1))


def box(size):
    return Box(-9, 9, (size,))


def made(folder, algorithm, observation, action=FORCES, start=None, **spec):
    """Without a start, its weights and statistics are random, as a trained one's might be."""
    torch.manual_seed(len(folder.name))
    spec |= {"checkpoint": {"initFrom": str(start)}} if start else {}
    given = job(algorithm={algorithm: {}}, **spec)
    _, built = planning.plan(given, {"agent": AgentSpaces(observation, action)})
    policy, random = built["default"], np.random.default_rng(0)
    if not start:
        floats = {name: each for name, each in policy.weights().items() if each.dtype.kind == "f"}
        policy.load_weights(
            {
                n: np.asarray(w + random.uniform(0, 0.03, w.shape), w.dtype)
                for n, w in floats.items()
            }
            | {
                n: np.asarray(w + 0.5)
                for n, w in floats.items()
                if n.endswith(("mean", "variance"))
            }
        )
    policy_files.save(folder, [policy.spec], weights_of(built))
    return policy


def actions(folder, observations):
    policy = Policy.load(folder)
    if isinstance(observations, dict):
        observations = [
            dict(zip(observations, each, strict=True))
            for each in zip(*observations.values(), strict=True)
        ]
    return np.array([policy.act(each) for each in observations])


SENSORS = {
    "a longer vector": (box(3), A, box(4), np.hstack([A, MORE])),
    "a key between two": (
        *(Dict(a=box(3), c=box(2)), {"a": A, "c": B}),
        *(Dict(a=box(3), b=box(1), c=box(2)), {"a": A, "b": MORE, "c": B}),
    ),
    "a vector that joins a Dict": (box(3), A, Dict(a=box(1), b=box(3)), {"a": MORE, "b": A}),
}


@pytest.mark.parametrize("sensors", SENSORS)
@pytest.mark.parametrize("algorithm", ["ppo", "sac", "xqc"])
def test_a_policy_with_one_more_sensor_acts_as_it_did(tmp_path, caplog, algorithm, sensors):
    before, seen, after, seen_now = SENSORS[sensors]
    made(tmp_path / "old", algorithm, before)
    made(tmp_path / "newer", algorithm, after, start=tmp_path / "old")
    wanted = actions(tmp_path / "old", seen)
    assert wanted.std(0).min() > 1e-3
    np.testing.assert_allclose(actions(tmp_path / "newer", seen_now), wanted, atol=1e-5)
    assert "has grown" in caplog.text or "is new" in caplog.text
    assert "left out" not in caplog.text
    assert "afresh" not in caplog.text


@pytest.mark.parametrize("algorithm", ["ppo", "sac", "xqc"])
def test_a_sensor_in_the_place_of_another_does_not_get_its_weights(tmp_path, caplog, algorithm):
    made(tmp_path / "old", algorithm, Dict(a=box(3), b=box(3)))
    made(tmp_path / "newer", algorithm, Dict(b=box(3), c=box(3)), start=tmp_path / "old")
    acted = [actions(tmp_path / "newer", {"b": b, "c": c}) for b, c in ((A, A), (A, -A), (-A, A))]
    np.testing.assert_equal(acted[0], acted[1])
    assert not np.allclose(acted[0], acted[2])
    assert "observation.a is gone; observation.c is new" in caplog.text


def test_an_image_policy_keeps_its_outputs_beside_a_new_sensor(tmp_path, caplog):
    picture, frames = (
        Box(0, 255, (36, 36, 3), np.uint8),
        RANDOM.integers(256, size=(6, 36, 36, 3), dtype=np.uint8),
    )
    made(tmp_path / "old", "ppo", picture)
    made(tmp_path / "newer", "ppo", Dict(a=box(1), b=picture), start=tmp_path / "old")
    assert "left out" not in caplog.text
    np.testing.assert_allclose(
        actions(tmp_path / "newer", {"a": MORE, "b": frames}),
        actions(tmp_path / "old", frames),
        atol=1e-5,
    )


def test_the_activation_is_kept_although_another_would_fit(tmp_path):
    made(tmp_path / "old", "ppo", box(3), model={"activation": "relu"})
    made(tmp_path / "newer", "ppo", box(3), start=tmp_path / "old")
    np.testing.assert_equal(*(actions(tmp_path / each, A) for each in ("old", "newer")))


def test_a_restart_keeps_the_warm_up_of_a_new_critic(tmp_path):
    made(tmp_path / "old", "sac", box(3))
    stored = {"default": made(tmp_path / "newer", "ppo", box(3), start=tmp_path / "old").spec}
    given = job(algorithm={"ppo": {}}, checkpoint={"initFrom": str(tmp_path / "old")})
    _, built = planning.plan(given, {"agent": AgentSpaces(box(3), FORCES)}, stored)
    assert built["default"].spec == stored["default"]


def test_the_critics_of_sac_still_find_the_action_after_a_new_sensor(tmp_path):
    old = made(tmp_path / "old", "sac", box(3)).network.critics
    new = made(tmp_path / "newer", "sac", box(4), start=tmp_path / "old").network.critics
    seen, more, action = map(torch.from_numpy, (A, MORE, B))
    torch.testing.assert_close(new(torch.hstack([seen, more]), action), old(seen, action))


def test_ppo_acts_as_the_sac_that_it_starts_from_and_warms_its_critic_up(tmp_path, caplog):
    made(tmp_path / "old", "sac", box(3))
    policy = made(tmp_path / "newer", "ppo", box(3), start=tmp_path / "old")
    np.testing.assert_allclose(
        *(actions(tmp_path / each, A) for each in ("old", "newer")), atol=1e-5
    )
    assert policy.algorithm.settings.critic_warmup_updates
    assert "critics is left out" in caplog.text
    assert "value starts afresh" in caplog.text


def test_sac_squashes_the_actions_of_the_ppo_that_it_starts_from(tmp_path):
    made(tmp_path / "old", "ppo", box(3))
    policy = made(tmp_path / "newer", "sac", box(3), start=tmp_path / "old")
    wanted = np.tanh(actions(tmp_path / "old", A))
    np.testing.assert_allclose(actions(tmp_path / "newer", A), wanted, atol=1e-5)
    assert policy.network.trained


def test_outputs_that_stand_for_other_actions_are_left_out_although_they_fit(tmp_path, caplog):
    old = made(tmp_path / "old", "ppo", box(3), Discrete(2)).network
    new = made(tmp_path / "newer", "ppo", box(3), start=tmp_path / "old").network
    torch.testing.assert_close(new.backbone.state_dict(), old.backbone.state_dict())
    assert not torch.equal(new.policy.outputs.weight, old.policy.outputs.weight)
    assert "policy is left out" in caplog.text


def test_a_start_of_which_no_layer_fits_is_refused(tmp_path):
    made(tmp_path / "old", "ppo", box(3))
    with pytest.raises(InputError, match="nor do any of their layers"):
        made(
            tmp_path / "newer",
            "ppo",
            box(3),
            start=tmp_path / "old",
            model={"hiddenSizes": [9, 64]},
        )
