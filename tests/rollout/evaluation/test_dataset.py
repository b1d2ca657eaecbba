import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium.spaces import Box

from rljob import InputError
from rljob.policies.playing import traced_network
from rljob.policies.torch_policy import TorchPolicy
from rljob.rollout.evaluation.dataset import record
from rljob.rollout.evaluation.saved_policy import Saved
from tests.support import train


class Overruling(gym.Env):
    """Counts up in one array, takes its own action at the second step, and spoils the one sent."""

    observation_space, action_space = Box(0, 99, (1,)), Box(2, 4, (1,))

    def __init__(self, steps):
        self._steps, self._time = steps, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self._time[:] = 0
        return self._time, {}

    def step(self, action):
        self._time += 1
        action[:], time = -1, self._time.item()
        info = {"executed_action": [4.0]} if time == 2 else {}
        info |= {"plant": {"time": self._time}, "mood": f"état {time:g}", "any": object()}
        return self._time, 10 * time, time == self._steps, False, info


def trained(folder, steps):
    normalizers = [{"name": f"gymnasium.wrappers:Normalize{n}"} for n in ("Observation", "Reward")]
    environment = {"factory": f"{__name__}:Overruling", "kwargs": {"steps": steps}}
    evaluation = {"maxEpisodeSteps": 3, "episodes": 1, "environment": {"kwargs": {"steps": 1}}}
    settings = {"actors": {"envsPerActor": 2}, "learner": {"compile": False}}
    environment |= {"wrappers": normalizers}
    train(folder, environment, evaluation=evaluation, stop={"envSteps": 1}, **settings)
    return folder


@pytest.mark.parametrize(("steps", "terminates"), [(3, True), (5, False)])
def test_a_dataset_holds_what_the_training_simulator_saw_did_and_paid(tmp_path, steps, terminates):
    assert record(Saved(trained(tmp_path / "run", steps)), tmp_path / "set", 2, None, False) == 6
    episode = minari.MinariDataset(tmp_path / "set/data")[1]
    assert episode.observations.ravel().tolist() == [0, 1, 2, 3]
    assert episode.actions.ravel() == pytest.approx([3, 4, 3], abs=0.5)
    assert episode.rewards.tolist() == [10, 20, 30]
    assert episode.terminations.tolist() == [False, False, terminates]
    assert episode.truncations.tolist() == [False, False, not terminates]
    np.testing.assert_equal(episode.infos["plant.time"].ravel(), [np.nan, 1, 2, 3])
    assert [bytes(each).decode() for each in episode.infos["mood"]][::3] == ["", "état 3"]


def test_a_long_recording_replays_a_trace_of_the_network(tmp_path, monkeypatch):
    run, calls, act = trained(tmp_path / "run", 3), [], TorchPolicy.act
    monkeypatch.setattr(TorchPolicy, "act", lambda *args: calls.append(0) or act(*args))
    monkeypatch.setattr(traced_network, "_CALLS_BEFORE_TRACING", 3)
    assert record(Saved(run), tmp_path / "set", 4, None, False) == 12
    first, *_, last = minari.MinariDataset(tmp_path / "set/data")
    assert len(calls) == 3
    np.testing.assert_allclose(first.actions, last.actions, rtol=1e-6)


def test_a_game_of_several_agents_is_refused(tmp_path):
    train(tmp_path / "run", {"factory": "tests.learning.games:Rendezvous"}, stop={"envSteps": 1})
    with pytest.raises(InputError, match="steps of one agent"):
        record(Saved(tmp_path / "run"), tmp_path / "set", 1, None, False)
    assert not (tmp_path / "set").exists()
