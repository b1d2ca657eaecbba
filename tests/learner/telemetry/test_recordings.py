import csv

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rljob_learner.telemetry.recordings.camera import Camera
from tests.learner.small import small
from tests.support import train

RECORD = {"record": True, "episodes": 6, "intervalEnvSteps": 32}


class Errand(gym.Env):
    """It shows the steps that are left, pays for each, and reuses its `info`."""

    observation_space, action_space = Box(0, 9, (1,)), Discrete(2)

    def __init__(self, render_mode=None):
        self._info = {"source": "postgres://ann:hunter22@db/plant"}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._left = int(self.np_random.integers(1, 6))
        return np.array([self._left], np.float32), {}

    def step(self, action):
        self._left -= 1
        self._info |= {"took": int(action), "at": {"xy": np.array([self._left, 7])}, "say": "=1+1"}
        return np.array([self._left], np.float32), 2.0, not self._left, False, self._info

    def render(self):
        return np.full((32, 32, 3), 40 * self._left, np.uint8)


@pytest.fixture
def filmed(monkeypatch):
    steps = []
    monkeypatch.setattr(Camera, "film", lambda _, step, *rest: steps.append(step))
    return steps


def recorded(folder, steps=64, environment=None, **spec):
    spec = small("ppo", steps, evaluation=RECORD, learner={"compile": False}) | spec
    result = train(
        folder, **spec | {"environment": environment or {"factory": f"{__name__}:Errand"}}
    )
    tables = (folder / "recordings").glob("*.csv")
    return result, {path.stem: list(csv.DictReader(path.open())) for path in tables}


@pytest.mark.parametrize("workers", [False, True])
def test_traces_show_the_best_and_the_worst_episode_with_info(tmp_path, filmed, workers):
    _, tables = recorded(tmp_path, actors={"envsPerActor": 4, "workers": workers})
    last = max(int(name.partition("-")[0]) for name in tables)
    best, worst = tables[f"{last}-best"], tables[f"{last}-worst"]
    assert len(best) > len(worst)
    for rows in (best, worst):
        left = [str(each) for each in range(len(rows))][::-1]
        assert [row["info.at.xy[0]"] for row in rows] == left
        assert [float(row["observation"]) - 1 for row in rows] == list(map(float, left))
        assert [row["action"] for row in rows] == [row["info.took"] for row in rows]
        assert [row["terminated"] for row in rows] == ["0"] * (len(rows) - 1) + ["1"]
        assert {(row["reward"], row["info.say"]) for row in rows} == {("2.0", "'=1+1")}
    assert best[0]["info.source"].startswith("postgres://ann:")
    assert "hunter22" not in str(tables)
    assert bool(filmed) != workers, "simulators in workers are counted, so none is spare"


def test_a_long_run_keeps_a_few_that_are_spread_over_it(tmp_path, filmed):
    result, tables = recorded(tmp_path, 1600)
    steps = sorted({int(name.partition("-")[0]) for name in tables})
    assert 6 <= len(steps) <= 12
    assert (steps[0], steps[-1]) == (filmed[0], result.env_steps)
    assert max(np.diff(steps)) <= 320


@pytest.mark.parametrize(
    "factory", ["tests.learning.games:Rendezvous", "tests.envs.turn_games:Higher"]
)
@pytest.mark.parametrize("game", [{}, {"selfPlay": {}}])
def test_each_move_in_a_games_trace_has_its_action(tmp_path, filmed, factory, game):
    _, tables = recorded(tmp_path, environment={"factory": factory}, **game)
    rows = [row for table in tables.values() for row in table]
    assert rows
    assert all(row["action"].isdecimal() and ("agent" in row) != bool(game) for row in rows)


@pytest.mark.slow
def test_videos_go_to_the_folder_and_to_tensorboard(tmp_path):
    result, tables = recorded(tmp_path)
    videos = {int(path.stem): path for path in (tmp_path / "recordings").glob("*.mp4")}
    assert {f"{step}-best" for step in videos} == {name for name in tables if "best" in name}
    assert 2 <= imageio_ffmpeg.count_frames_and_secs(videos[result.env_steps])[0] <= 6
    images = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Images("evaluation")
    assert {(i.step, i.width, i.encoded_image_string[:3]) for i in images} == {
        (step, 32, b"GIF") for step in videos
    }
