import gymnasium as gym
import pytest

from rljob.envs.agents import agents_of
from rljob.policies import planning, policy_files
from rljob.policies.spec import Conventions
from tests.storage.migrations.support import FIRST, SECOND
from tests.support import job

CARTPOLE = agents_of(gym.make("CartPole-v1"))


def described(run):
    return policy_files.load(run / "policy")[0][0]


def test_each_release_has_its_own_conventions_and_leaves_none_to_a_default():
    first, second = (described(run / "appo").conventions for run in (FIRST, SECOND))
    assert first.model_fields_set == second.model_fields_set == set(Conventions.model_fields)
    always = {name for name, holds in first if holds}
    assert always == {"normalizes_q_features"}
    held = {name for name, holds in second if holds} - always
    assert held == {"standardizes_tables", "any_scale", "any_bounds", "small_mlp_defaults"}


def test_a_policy_is_the_same_once_it_has_been_saved_in_the_present_format(tmp_path):
    policy_files.save(tmp_path / "policy", *policy_files.load(FIRST / "sac/policy"))
    assert described(tmp_path) == described(FIRST / "sac")


@pytest.mark.parametrize(("release", "epochs"), [(FIRST, 4), (SECOND, 10)])
@pytest.mark.parametrize("resumes", [True, False], ids=["resume", "initFrom"])
def test_a_run_that_takes_a_releases_weights_keeps_its_defaults(release, epochs, resumes):
    stored, source = described(release / "appo"), {"initFrom": str(release / "appo")}
    model = stored.model.to_dict()
    given = job(algorithm={"appo": {}}, model=model, checkpoint={} if resumes else source)
    _, policies = planning.plan(given, CARTPOLE, {"default": stored} if resumes else None)
    built = policies["default"].spec
    assert (built.conventions, built.connectors) == (stored.conventions, stored.connectors)
    assert built.algorithm.appo.epochs == epochs
