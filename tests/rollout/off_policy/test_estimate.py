import contextlib
import functools
import json
import shutil
import sys

import numpy as np
import optree
import pytest
from gymnasium.spaces import Box, Discrete

import rljob
from benchmarks.learning import off_policy as known
from benchmarks.simulators import logged
from rljob import InputError
from rljob.connectors import Inputs, Memory
from rljob.data.datasets.step_file import Marks, StepFile
from rljob.envs.agents import SOLE_AGENT, AgentSpaces
from rljob.policies import planning
from rljob.rollout.evaluation.saved_policy import Saved
from rljob.rollout.off_policy.estimate import estimate, estimate_from
from rljob.rollout.off_policy.replaying import replay
from rljob.rollout.off_policy.steps import flags_of
from rljob_cli.main import main
from tests.support import job, train

CLICKS, PATIENT = logged.Clicks(), logged.Patient()


@functools.cache
def target(task, explores=False):
    _, policy = known.random_policy(task, 3, explores)
    return policy, known.true_return(task, policy, 100_000 // task.horizon)


@contextlib.contextmanager
def filed(task, steps):
    file = StepFile(AgentSpaces(task.observation_space, task.action_space), 0)
    with contextlib.closing(file):
        file.append(steps)
        yield file


def estimated(task, steps, explores=False):
    with filed(task, steps) as file:
        return estimate_from(target(task, explores)[0], file, only_held_out=False)


def holds(found, truth):
    """Twice its interval, so that no seed is lucky."""
    low, high = found["interval"]
    return abs(found["meanReturn"] - truth) < high - low


@pytest.mark.parametrize(
    ("task", "episodes", "explores", "weighted", "method"),
    [
        (CLICKS, 6000, False, True, "doubly robust"),
        (CLICKS, 6000, False, False, "fitted Q evaluation"),
        (PATIENT, 3000, True, True, "doubly robust"),
        (logged.Machine(), 300, True, True, "fitted Q evaluation"),
        (logged.Heater(), 150, False, False, "fitted Q evaluation"),
    ],
)
def test_an_estimate_is_near_the_known_return(task, episodes, explores, weighted, method):
    steps, truth = known.log_of(task, episodes, 5, weighted), target(task, explores)[1]
    found = estimated(task, steps, explores)
    assert (found["method"], found["episodes"]) == (method, episodes)
    assert holds(found, truth)
    assert np.ptp(found["interval"]) < 0.4 * abs(truth)
    assert found["log"]["meanReturn"] == pytest.approx(steps.reward.sum() / episodes)


@pytest.mark.slow
def test_intervals_hold_the_truth_about_as_often_as_they_say():
    truth = target(CLICKS)[1]
    each = [estimated(CLICKS, known.log_of(CLICKS, 1000, seed, True)) for seed in range(60)]
    errors = np.array([found["meanReturn"] - truth for found in each])
    halves = np.array([np.ptp(found["interval"]) / 2 for found in each])
    assert np.mean(abs(errors) <= halves) >= 0.88
    assert halves.mean() < 3 * errors.std()


def greedy(policy, seen):
    yes = np.ones(len(seen), bool)
    return policy.act(
        policy.agent_pipeline(Inputs(seen, 0.0 * yes, yes, yes), Memory()), False
    ).action


def test_a_policys_own_log_counts_in_full():
    def behaviour(seen):
        return greedy(target(PATIENT)[0], seen), np.ones(len(seen))

    found = estimated(PATIENT, PATIENT.play(behaviour, 500, np.random.default_rng(0)))
    assert found["effectiveSampleSize"] == pytest.approx(500)
    assert found["meanReturn"] == pytest.approx(found["log"]["meanReturn"])


@pytest.mark.parametrize("weighted", [True, False])
def test_a_log_that_never_tries_the_policys_action_somewhere_is_refused(weighted):
    def behaviour(seen):
        action = greedy(target(CLICKS)[0], seen)
        return np.where(seen[:, 1] > 0.5, (action + 1) % 5, action), np.ones(len(seen))

    steps = CLICKS.play(behaviour, 6000, np.random.default_rng(0))
    with pytest.raises(InputError, match="cannot support an estimate"):
        estimated(CLICKS, steps if weighted else steps._replace(marks=None))


def test_propensities_that_are_wrong_and_a_log_that_is_short_are_refused():
    steps = known.log_of(CLICKS, 3000, 0, True)
    with pytest.raises(InputError, match="propensity is not the probability"):
        estimated(CLICKS, steps._replace(marks=Marks(steps.marks.propensity / 2)))
    with pytest.raises(InputError, match="it has 29 episodes"):
        estimated(CLICKS, known.log_of(CLICKS, 29, 0, True))
    with pytest.raises(InputError, match="its 60 episodes are worth"):
        estimated(CLICKS, known.log_of(CLICKS, 60, 0, True))


@pytest.mark.parametrize("weighted", [True, False])
def test_episodes_that_the_log_cuts_off_do_not_lower_the_estimate(weighted):
    steps = known.log_of(PATIENT, 3000, 1, weighted)
    episode = np.cumsum(steps.last) - steps.last
    age = np.arange(len(episode)) - np.searchsorted(episode, episode)
    is_cut = episode % 6 == 0
    steps = steps._replace(last=steps.last | (is_cut & (age == 1)))
    steps = optree.tree_map(lambda each: each[~is_cut | (age < 2)], steps)
    assert holds(estimated(PATIENT, steps, explores=True), target(PATIENT, True)[1])


def test_a_policy_with_a_memory_is_shown_each_episode_as_it_went():
    agents = {SOLE_AGENT: AgentSpaces(Box(-np.inf, np.inf, (3,)), Discrete(3))}
    spec = {
        "model": {"core": {"type": "lstm", "size": 4}},
        "connectors": {"agent": [{"name": "StackFrames"}]},
    }
    policies = planning.plan(job(**spec), agents)[1]
    for parameter in policies["default"].network.parameters():
        parameter.data.normal_()
    policies["default"].explores, steps = True, known.log_of(PATIENT, 1100, 0, True)
    with filed(PATIENT, steps) as file:
        rows = flags_of(file)
        chances = replay(policies["default"], file, rows.first).chance[rows.valid]
    player, before = rljob.Policy(policies), (0.0, None)
    for index in range(24):
        seen, (reward, action) = steps.observation[index], before
        if action is not None:
            player._sole.report(player._episodes[0][None], action)
        assert player.probabilities(seen, reward=reward)[steps.action[index]] == pytest.approx(
            chances[index], rel=1e-3
        )
        player.act(seen, reward=reward)
        before = (
            (0.0, player.reset())
            if steps.last[index]
            else (steps.reward[index], steps.action[index])
        )


@pytest.fixture(scope="module")
def bandit(tmp_path_factory):
    """Its log has no column for episodes, and others that no field takes."""
    folder, steps = tmp_path_factory.mktemp("bandit"), known.log_of(CLICKS, 4000, 2, True)
    known.write_csv(log := folder / "log.csv", steps)
    header, *rows = log.read_text().splitlines()
    more = (f"{row},{number % 7},{number % 2}" for number, row in enumerate(rows))
    log.write_text("\n".join([f"{header},customer,mobile", *more]))
    known.write_run(folder / "run", *known.random_policy(CLICKS, 3, False))
    return folder


def test_eval_estimates_from_a_bandits_table(bandit, monkeypatch, capsys):
    words = ["rljob", "eval", str(bandit / "run"), f"--dataset={bandit}/log.csv", "--json"]
    monkeypatch.setattr(sys, "argv", words)
    with pytest.raises(SystemExit):
        main()
    found = json.loads(capsys.readouterr().out)
    assert (found["method"], found["episodes"]) == ("doubly robust", 4000)
    assert holds(found, target(CLICKS)[1])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (",mobile", ",done", "terminated could be in done"),
        ('"propensity"', "action_prob", "action_prob may hold the probability"),
        ('"reward","propensity"', '"propensity","reward"', r"row \d+: propensity is 0"),
    ],
)
def test_a_table_that_would_mislead_is_refused(bandit, tmp_path, old, new, problem):
    (tmp_path / "log.csv").write_text((bandit / "log.csv").read_text().replace(old, new))
    with pytest.raises(InputError, match=problem):
        estimate(Saved(bandit / "run"), str(tmp_path / "log.csv"))


def test_compare_estimates_a_run_with_no_simulator_from_what_it_held_out(bandit, tmp_path):
    dataset = {"uri": str(bandit / "log.csv"), "heldOut": 0.25}
    spec = {"algorithm": {"iql": {}}, "stop": {"updates": 20}, "model": {"hiddenSizes": [8]}}
    train(tmp_path, None, dataset=dataset, learner={"compile": False}, **spec)
    assert rljob.Run(tmp_path).job.spec.dataset.bandit
    [summary] = rljob.compare(tmp_path, quiet=True)
    found = summary["runs"][0]["estimate"]
    assert (found["episodes"], summary["meanReturn"]) == (1000, found["meanReturn"])
    shutil.copy(bandit / "log.csv", copy := tmp_path / "copy.csv")
    assert rljob.Run(tmp_path).evaluate(dataset=copy) == found
    with pytest.raises(InputError, match="does not change how a log is read"):
        rljob.Run(tmp_path).evaluate(dataset=copy, set={"dataset.heldOut": 0.5})
    known.write_csv(other := tmp_path / "other.csv", known.log_of(CLICKS, 4000, 9, True))
    assert (
        rljob.compare(tmp_path, quiet=True, dataset=other)[0]["runs"][0]["estimate"]["episodes"]
        == 4000
    )


def test_a_bandits_log_that_was_trained_on_as_one_episode_counts_only_where_it_was_held_out(
    tmp_path,
):
    known.write_csv(log := tmp_path / "log.csv", steps := known.log_of(CLICKS, 3000, 2, False))
    spec = {"algorithm": {"bc": {}}, "stop": {"updates": 5}, "model": {"hiddenSizes": [8]}}
    train(tmp_path / "run", None, dataset={"uri": str(log), "heldOut": 0.5}, **spec)
    found = estimate(Saved(tmp_path / "run"), str(log))
    assert found["episodes"] == 1000
    assert found["log"]["meanReturn"] == pytest.approx(steps.reward[1000:2000].mean())
    known.write_csv(log, known.log_of(CLICKS, 3000, 3, False))
    with pytest.raises(InputError, match="has changed since"):
        estimate(Saved(tmp_path / "run"), str(log))


def sessions(tmp_path, lengths, ending="terminated", keep=lambda episode, step: True):
    """Estimates from a log without propensities, in which each step earns 1 whatever is done."""
    random, lines = np.random.default_rng(0), [f"episode,step,observation,action,reward,{ending}"]
    for episode, length in enumerate(lengths):
        for step in (step for step in range(abs(length)) if keep(episode, step)):
            row = episode, step, random.integers(8), random.integers(2), 1, int(step + 1 == length)
            lines.append(",".join(map(str, row)))
    (tmp_path / "log.csv").write_text("\n".join(lines))
    known.write_run(tmp_path / "run", *known.random_policy(logged.Machine(), 0, True))
    return estimate(Saved(tmp_path / "run"), str(tmp_path / "log.csv"))


@pytest.mark.parametrize("ending", ["terminated", "truncated"])
@pytest.mark.parametrize("lengths", [[10] * 300, [1, 5, 5] * 300, [5, 6, 7, 8, 9] * 200])
def test_episodes_whose_end_the_observation_does_not_show_keep_their_length(
    tmp_path, ending, lengths
):
    found = sessions(tmp_path, lengths, ending)
    assert found["meanReturn"] == pytest.approx(np.mean(lengths), rel=0.04)
    assert found["log"]["meanReturn"] == pytest.approx(np.mean(lengths))


@pytest.mark.parametrize(
    "keep",
    [lambda episode, step: (episode + step) % 37, lambda episode, step: episode % 5 or step > 5],
)
def test_a_piece_of_an_episode_does_not_count_as_a_short_one(tmp_path, keep):
    found = sessions(tmp_path, [10] * 300, keep=keep)
    assert (found["meanReturn"], found["log"]["meanReturn"]) == pytest.approx((10, 10), rel=0.01)
    assert "lack their beginning" in found["notes"][0]


def test_a_log_in_which_most_episodes_just_stop_is_refused(tmp_path):
    with pytest.raises(InputError, match="200 of its 300 episodes neither terminate"):
        sessions(tmp_path, [9, -2, -3] * 100)
