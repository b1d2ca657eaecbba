import numpy as np

from rljob.rollout.evaluation.playing import Evaluation
from rljob.rollout.local_act import LocalAct
from rljob.rollout.starting.env_maker import EnvMaker
from tests.envs.support import SEED
from tests.rollout.test_collector import evaluate, lasting, prepared
from tests.support import job


def test_evaluation_does_not_favour_short_episodes():
    episodes = evaluate(*lasting(1, 9), SEED, episodes=5, max_steps=100)["default"]
    assert sorted(episodes.lengths) == [1, 1, 1, 9, 9]


def test_evaluation_cuts_an_endless_episode_short():
    episodes = evaluate(*lasting(1, -1), SEED, episodes=2, max_steps=4)["default"]
    assert sorted(episodes.returns) == [10, 40]


def test_an_evaluation_repeats_with_its_seed():
    envs, policies = prepared("CartPole-v1")
    first, again = (evaluate(envs, policies, np.random.SeedSequence(3), 5, 20) for _ in range(2))
    np.testing.assert_equal(first, again)


def test_a_test_makes_new_environments_for_each_wave_and_drops_one_that_is_interrupted():
    spec, (envs, policies), made = job().spec, lasting(3, 3), []
    acts = {"default": LocalAct(policies["default"], "evaluation")}
    evaluation = Evaluation(
        spec, EnvMaker(spec, envs.groups), acts, np.random.SeedSequence(0), 8, 9
    )

    def make():
        made.append(lasting(3, 3)[0])
        return made[-1]

    played = evaluation.test(make, lambda: None, seconds=600, interrupted=lambda: len(made) == 3)
    assert played["default"].returns.tolist() == [30] * 4
