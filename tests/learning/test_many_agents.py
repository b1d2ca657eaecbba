import numpy as np
import pytest

import rljob
from rljob.algorithms.actor_critic.acting import SampledActing
from rljob.connectors.pipelines import below
from rljob.policies import policy_files
from rljob.storage import runs
from tests.learning.quick import train


def game(name):
    return {"factory": f"tests.learning.games:{name}"}


def last_row(folder):
    return runs.ProgressReader(folder).new_rows()[-1]


def weights(folder, policy):
    return below(policy_files.load(folder / "policy")[1], policy)


def test_a_shared_policy_learns_to_cooperate(tmp_path):
    stop = {"meanReturn": 0.9, "window": 300, "envSteps": 200_000}
    assert train(tmp_path, game("Rendezvous"), stop=stop).reason == "TargetReached"


def test_one_policy_learns_to_beat_another_that_is_frozen_from_an_earlier_run(tmp_path):
    earlier, later = tmp_path / "earlier", tmp_path / "later"
    kicker, keeper = ({"name": name, "agents": [name]} for name in ("kicker", "keeper"))
    budget = {"window": 500, "envSteps": 200_000}
    # A keeper who guesses saves one shot in four, and in a test, where it does not, one in three.
    scoring = train(
        earlier,
        game("Penalty"),
        policies=[kicker, keeper | {"frozen": True}],
        stop={"meanReturn": 0.55, **budget},
    )
    assert scoring.reason == "TargetReached"

    # Only a shot on target can be saved, so this takes the earlier kicker's aim too.
    saving = train(
        later,
        game("Penalty"),
        policies=[kicker | {"frozen": True, "initFrom": str(earlier / "policy")}, keeper],
        stop={"meanReturn": 0.75, **budget},
    )

    assert saving.reason == "TargetReached"
    assert last_row(later)["mean_return/keeper"] == pytest.approx(saving.training_return)
    assert last_row(later)["mean_return/kicker"] < 0.25
    np.testing.assert_equal(weights(later, "kicker"), weights(earlier, "kicker"))
    policy, env = rljob.Policy.load(later / "policy"), rljob.make_env(later)
    for seed in range(10):
        observations, _ = env.reset(seed=seed)
        actions = {agent: policy.act(seen, agent_id=agent) for agent, seen in observations.items()}
        assert env.step(actions)[1] == {"kicker": 0, "keeper": 1}


@pytest.mark.parametrize("own", [{}, {"algorithm": {"ppo": {"unrollLength": 16}}}])
def test_agents_that_come_and_go_are_counted_and_trained_only_while_present(tmp_path, own):
    result = train(
        tmp_path,
        game("Shifts"),
        policies=[{"name": name, "agents": [name]} for name in ("steady", "late", "twice")],
        evaluation={"episodes": 20, "intervalEnvSteps": 3000},
        # Few, since each may be in the middle of a game when the run ends.
        actors={"envsPerActor": 16},
        stop={"policy": "late", "meanReturn": 2, "envSteps": 200_000},
        **own,
    )
    assert (result.reason, result.mean_return) == ("TargetReached", 2)
    assert last_row(tmp_path)["mean_length"] == 2
    # Each game has 6 + 2 + 4 decisions, and one episode of the late worker's.
    assert result.env_steps / result.episodes == pytest.approx(12, rel=0.05)


def test_each_step_makes_one_forward_pass_for_each_policy(tmp_path, monkeypatch):
    passes, act = [], SampledActing.act

    def counted(acting, inputs, explore):
        passes.extend([inputs.first.shape[1]] * explore)
        return act(acting, inputs, explore)

    monkeypatch.setattr(SampledActing, "act", counted)
    train(
        tmp_path,
        game("Shifts") | {"lateRewards": False},
        algorithm={"impala": {"unrollLength": 10, "batchSize": 50}},
        policies=[{"name": "one", "agents": ["late"]}, {"name": "rest", "agents": ["*"]}],
        actors={"envsPerActor": 5},
        learner={"compile": False},
        stop={"envSteps": 1},
    )
    # Before them, the actor and the learner each try both policies once.
    assert passes[4:] == [5, 10] * 10
