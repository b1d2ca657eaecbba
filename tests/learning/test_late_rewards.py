import numpy as np
import pytest

import rljob
from rljob.envs.agents import agents_of
from rljob.envs.games import parallel
from rljob.envs.make import make_one
from rljob.policies import planning
from rljob_proto.messages import Credit
from tests.learning.games import Scout
from tests.support import job, sampler, train

SCOUT = {"factory": "tests.learning.games:Scout"}
PPO = {"ppo": {"unrollLength": 8, "batchSize": 64, "epochs": 2, "learningRate": 0.01}}
SMALL = {"algorithm": PPO, "stop": {"envSteps": 2000, "window": 20}}


class LateScout(Scout):
    """The scout leaves at step `leaves`, and both are paid 1 a step later."""

    def __init__(self, leaves):
        super().__init__()
        self.leaves = leaves

    def play(self, actions):
        if self.time <= self.leaves:
            return {}, ["scout"] * (self.time == self.leaves)
        return dict.fromkeys(self.spaces, 1.0), self.agents


def collected(leaves, count):
    game = {"factory": f"{__name__}:LateScout", "kwargs": {"leaves": leaves}}
    given = job(game, algorithm=PPO, learner={"compile": False})
    planned, policies = planning.plan(given, agents_of(make_one(given.spec.environment)))
    actor = sampler(planned.spec, policies, envs=2)
    return [actor.collect(Credit()) for _ in range(count)]


@pytest.mark.parametrize(("leaves", "breaks"), [(1, [0]), (8, [0]), (12, [0, 1])])
def test_the_first_games_keep_their_late_rewards_too(leaves, breaks):
    sent = collected(leaves, 5)
    unrolls = [each.unrolls["default"] for each in sent]
    last_rewards = np.concatenate([each.reward[each.terminated] for each in unrolls])
    returns = np.concatenate([each.episodes["default"].returns for each in sent])
    assert len(last_rewards) >= 8
    assert set(last_rewards) == set(returns) == {1}
    assert [index for index, each in enumerate(sent) if each.breaks_unrolls] == breaks


def test_a_game_that_all_leave_together_stays_in_lockstep():
    given = job({"factory": "tests.learning.games:Secret"}, algorithm=PPO)
    planned, policies = planning.plan(given, agents_of(make_one(given.spec.environment)))
    actor = sampler(planned.spec, policies, envs=2)
    assert len(actor.collect(Credit()).episodes["default"].returns)
    assert actor._collectors[0].envs.due is None


def test_an_agent_that_vanishes_from_an_endless_game_is_not_waited_for_for_ever(monkeypatch):
    monkeypatch.setattr(parallel, "_LONGEST_WAIT", 3)
    game = parallel.LateRewardsGame("endless", env := LateScout(leaves=100), False)
    game.reset(0)
    env.agents = ["runner"]
    closed = ["scout" in game.play({"runner": 0}) for _ in range(6)]
    assert closed == [False, False, False, True, False, False]


@pytest.mark.parametrize(
    ("setting", "inference"), [({}, "local"), ({"lateRewards": True}, "local"), ({}, "central")]
)
def test_a_reward_after_an_agents_last_step_is_learned_from_and_counted(
    tmp_path, setting, inference
):
    actors = {"envsPerActor": 8, "replicas": 2, "inference": inference}
    result = train(tmp_path, SCOUT | setting, actors=actors, **SMALL)
    assert result.training_return > 0.9
    assert result.mean_return == rljob.Run(tmp_path).evaluate(4)["meanReturn"] == 1


def test_the_log_says_once_that_such_rewards_are_lost(tmp_path, caplog):
    game = SCOUT | {"lateRewards": False}
    assert train(tmp_path, game, actors={"envsPerActor": 8}, **SMALL).training_return <= 0.55
    assert caplog.text.count("trains nothing while environment.lateRewards is false") == 1
