import pytest

import rljob
from tests.support import train

SCOUT = {"factory": "tests.learning.games:Scout"}
PPO = {"ppo": {"unrollLength": 8, "batchSize": 64, "epochs": 2, "learningRate": 0.01}}
SMALL = {"algorithm": PPO, "stop": {"envSteps": 2000, "window": 20}}


@pytest.mark.parametrize(
    ("setting", "inference"), [({}, "local"), ({"lateRewards": True}, "local"), ({}, "central")]
)
def test_a_reward_after_an_agents_last_step_is_learned_from_and_counted(
    tmp_path, setting, inference
):
    actors = {"envsPerActor": 8, "replicas": 2, "inference": inference}
    result = train(tmp_path, SCOUT | setting, actors=actors, **SMALL)
    assert result.training_return > 0.9
    assert rljob.Run(tmp_path).evaluate(4)["meanReturn"] == 1


def test_a_resumed_run_can_switch_them_off_again(tmp_path):
    train(tmp_path, SCOUT, actors={"envsPerActor": 8}, **SMALL)
    more = SMALL | {"stop": {"envSteps": 2500, "window": 20}, "actors": {"envsPerActor": 8}}
    assert train(tmp_path, SCOUT | {"lateRewards": False}, **more).training_return < 0.8


def test_the_log_says_once_that_such_rewards_are_lost(tmp_path, caplog):
    game = SCOUT | {"lateRewards": False}
    assert train(tmp_path, game, actors={"envsPerActor": 8}, **SMALL).training_return <= 0.55
    assert caplog.text.count("trains nothing without environment.lateRewards") == 1
