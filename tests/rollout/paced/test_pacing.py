"""Simulators in real workers, through an actor's sampler."""

import contextlib
from collections import Counter, defaultdict

import numpy as np
import optree
import pytest

from rljob.envs.agents import agents_of
from rljob.envs.make import make_one
from rljob.errors import SimulatorError
from rljob.policies import policy_files
from rljob.policies.planning import plan
from rljob_learner.training.episodes.cohorts import CohortQueue
from rljob_proto.messages import Credit
from tests import support
from tests.learner.small import small

MODULE = "tests.rollout.paced.simulators"
RAW = {"agent": []}


@contextlib.contextmanager
def sampling(algorithm, envs, factory="Clock", kwargs=None, actors=None, **spec):
    world = {"factory": factory if ":" in factory else f"{MODULE}:{factory}", "kwargs": {}}
    world |= spec.pop("environment", {})
    actors = {"envsPerActor": envs, "workers": True} | (actors or {})
    job = support.job(world, algorithm=algorithm, actors=actors, **{"connectors": RAW} | spec)
    planned, policies = plan(job, agents_of(make_one(job.spec.environment)))
    own = planned.spec.simulator.changed(kwargs=kwargs or {})
    sampler = support.sampler(planned.spec.changed(environment=own), policies, envs)
    try:
        yield sampler
    finally:
        sampler._simulators.close()


def appo(steps=4):
    return {"appo": {"unrollLength": steps, "batchSize": 2 * steps}}


def test_a_quick_simulator_never_waits_for_a_slow_one_and_each_lane_continues_its_own():
    spec = {"connectors": {"agent": [{"name": "StackFrames", "parameters": {"frames": 2}}]}}
    spec |= {"model": {"core": {"type": "lstm", "size": 4}}}
    with sampling(appo(), 3, kwargs={"seconds": [0.002, 0.002, 0.05]}, **spec) as sampler:
        pieces = defaultdict(list)
        while len(pieces[2]) < 3:
            experience = sampler.collect(Credit())
            for lane, source in enumerate(experience.sources):
                pieces[source].append(experience.unrolls["default"].select(slice(lane, lane + 1)))
        policy = sampler.inference.policies["default"]
    assert len(pieces[0]) > 2 * len(pieces[2])
    for source, own in pieces.items():
        inputs = [each.to(policy.device).inputs() for each in own]
        for before, after, unroll in zip(inputs, inputs[1:], own, strict=False):
            assert (before.observation[..., 0] == source).all()
            np.testing.assert_array_equal(before.observation[-1], after.observation[0])
            np.testing.assert_array_equal(before.previous_action[-1], after.previous_action[0])
            # The learner's network gives the probabilities that the actor recorded.
            features, _ = policy.network.backbone(before)
            again = policy.network.policy(features[:-1]).log_prob(unroll.to(policy.device).action)
            valid = unroll.valid[:-1]
            recorded = unroll.extras["log_prob"][valid]
            np.testing.assert_allclose(again.detach().numpy()[valid], recorded, atol=1e-5)


@pytest.mark.parametrize("algorithm", [appo(2), {"ppo": {"unrollLength": 2}}], ids=["appo", "ppo"])
def test_a_simulator_that_fails_costs_only_its_own_episode(algorithm, tmp_path):
    faults = {"1": "crash", "2": "raise", "3": "hang"}
    kwargs = {"log": str(log := tmp_path / "log"), "faults": faults, "seconds": [0.004]}
    world, actors = {"infoMetrics": ["sum(cost)"]}, {"stepTimeoutSeconds": 1.5}
    lengths, cohorts, counted = Counter(), CohortQueue(), 0
    with sampling(algorithm, 4, "Clock", kwargs, actors, environment=world) as sampler:
        while lengths[8] < 2:
            experience = sampler.collect(Credit())
            episodes, unroll = experience.episodes["default"], experience.unrolls["default"]
            lengths.update(episodes.lengths.tolist())
            np.testing.assert_array_equal(episodes.infos[:, 0], 2 * episodes.lengths)
            counted += sum(each.episodes for each in cohorts.add(0, episodes))
            # No step leads from one episode into another.
            ages = unroll.observation[..., 1]
            assert (ages[1:] - ages[:-1] == 1)[unroll.valid[:-1]].all()
    assert set(lengths) == {5, 6, 7, 8}
    assert counted > lengths.total() / 2
    starts = Counter(line.split()[1] for line in log.read_text().splitlines() if "start" in line)
    assert starts == {"0": 1, "1": 2, "2": 2, "3": 2}
    assert "True" not in log.read_text(), "a worker has imported torch"


def test_a_simulator_that_can_never_step_fails_the_actor_with_its_traceback():
    failing = pytest.raises(SimulatorError, match=r"(?s)simulators\.py.*ValueError")
    with sampling(appo(), 2, kwargs={"seconds": [-1]}) as sampler, failing:
        sampler.collect(Credit())


def test_text_executed_actions_and_attributes_cross_to_a_worker_and_back():
    with sampling({"ppo": {"unrollLength": 8}}, 2, "Shielded") as sampler:
        sampler.collect(Credit())
        unroll = sampler.collect(Credit(scheduled={"environment.level": 7})).unrolls["default"]
    acted, words = unroll.valid[:-1], unroll.observation["mission"][..., 0]
    assert (unroll.observation["level"][1:] == 7).all()
    assert (unroll.action[acted] == 0).all()
    assert unroll.overridden.any()
    assert (
        len({*words[unroll.first]}) == len({*words[~unroll.first]}) == len({*words.flat}) - 1 == 1
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "game", ["mpe2.simple_spread_v4:parallel_env", "tests.envs.turn_games:Higher"]
)
def test_a_games_lanes_stay_together(game):
    with sampling(appo(), 2, game) as sampler:
        unrolls = [sampler.collect(Credit()).unrolls["default"] for _ in range(4)]
    assert all(each.steps for each in unrolls)
    assert len({tuple(map(np.shape, optree.tree_leaves(each))) for each in unrolls}) == 1


def test_ppo_repeats_exactly_however_long_the_steps_take(tmp_path):
    results = []
    for run, seconds in enumerate(([0.003, 0, 0, 0.001], [0, 0.001, 0.003, 0])):
        world = {"factory": f"{MODULE}:Clock", "kwargs": {"seconds": seconds}}
        spec = {
            "algorithm": {"ppo": {"unrollLength": 16, "batchSize": 32, "epochs": 2}},
            "actors": {"envsPerActor": 4, "workers": True},
            "evaluation": {"episodes": 6, "intervalEnvSteps": 100, "explore": True},
            "stop": {"envSteps": 200},
        }
        result = support.train(tmp_path / str(run), world, **spec)
        weights = policy_files.load(tmp_path / str(run) / "policy")[1]
        results.append((result.reason, result.mean_return, result.training_return, weights))
    assert results[0][0] == "BudgetSpent"
    np.testing.assert_equal(*results)


@pytest.mark.long
@pytest.mark.parametrize("inference", ["local", "central"])
@pytest.mark.parametrize("algorithm", ["ppo", "impala", "r2d2", "sac", "custom"])
def test_each_kind_of_algorithm_trains_and_carries_on(algorithm, inference, tmp_path):
    actors = {"replicas": 2, "envsPerActor": 2, "workers": True, "inference": inference}
    spec = {"actors": actors, "evaluation": {"episodes": 3, "intervalEnvSteps": 200}}
    first, second = (support.train(tmp_path, **small(algorithm, n, **spec)) for n in (300, 600))
    assert (second.reason, second.updates > first.updates > 0) == ("BudgetSpent", True), second


@pytest.mark.slow
def test_a_replay_learns_from_paced_simulators(tmp_path):
    world = {"factory": "tests.learning.envs:Guess", "kwargs": {"kind": "discrete"}}
    spec = {"algorithm": {"dqn": {"learningStarts": 200}}, "stop": {"envSteps": 3000}}
    result = support.train(tmp_path, world, actors={"envsPerActor": 4, "workers": True}, **spec)
    assert result.mean_return > 0.95, result.message
