"""The manual's first job, from `kubectl apply` to `kubectl delete`."""

import csv
import json

import gymnasium as gym

import rljob
from tests.e2e.cluster import RLJOB, ROOT, run, until


def episode_return(policy, seed):
    env, total, done = gym.make("CartPole-v1"), 0, False
    observation, _ = env.reset(seed=seed)
    policy.reset()
    while not done:
        observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
        total, done = total + reward, terminated or truncated
    return total


def test_cartpole_succeeds_and_deleting_it_leaves_only_its_policy(namespace, tmp_path):
    namespace.kubectl("apply", "--filename", ROOT / "examples/cartpole.yaml")
    status = namespace.finished("cartpole", seconds=300)
    assert (status["phase"], status["reason"]) == ("Succeeded", "TargetReached"), status["message"]
    assert status["progress"]["interval"][1] >= 475
    assert status["progress"]["testEpisodes"] >= 100
    namespace.kubectl("wait", "--for=condition=Succeeded", "rljob/cartpole", "--timeout=5s")
    assert {"Starting", "Training", "TargetReached"} <= {
        event["reason"] for event in namespace.events("cartpole")
    }
    until(lambda: not namespace.pods("cartpole", "actor"))

    namespace.kubectl("delete", "rljob", "cartpole")
    until(lambda: namespace.children("cartpole") == ["persistentvolumeclaim/cartpole-runs"])

    run(RLJOB, "pull", "cartpole", "--namespace", namespace.name, "--out", tmp_path / "run")
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert result["envSteps"] == status["progress"]["envSteps"]
    rows = csv.DictReader((tmp_path / "run/progress.csv").read_text().splitlines())
    assert max(int(row["actors"]) for row in rows) == 2
    policy = rljob.Policy.load(tmp_path / "run/policy")
    assert sum(episode_return(policy, seed) for seed in range(10)) / 10 >= 400
