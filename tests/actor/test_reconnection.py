"""An actor process whose learner is replaced."""

import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

from rljob.spec import dump_job
from rljob_learner.actors.streams.server import Server
from rljob_learner.lifecycle.learner import Learner
from rljob_learner.storage.run_folder import RunFolder
from tests.support import job


class Noted(gym.Wrapper):
    def __init__(self, env, path):
        super().__init__(env)
        self._path = Path(path)
        self._note("made")

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self._note(f"seed-{seed}")
        return super().reset(seed=seed)

    def close(self):
        self._note("closed")

    def _note(self, word):
        with self._path.open("a") as file:
            print(word, file=file)


@pytest.mark.slow
def test_the_simulators_are_kept_and_seeded_anew_and_closed_when_the_actor_ends(tmp_path):
    notes, address = tmp_path / "notes", f"unix:{tmp_path}/s"
    wrapper = {"name": f"{__name__}:Noted", "kwargs": {"path": str(notes)}}

    environment = {"id": "CartPole-v1", "wrappers": [wrapper]}
    endless = job(environment, actors={"envsPerActor": 3}, stop={"envSteps": 10**9})

    def train_until(steps):
        learner = Learner(endless, RunFolder(tmp_path / "run"))
        server = Server(address, learner.actors.events)
        result = learner.train(
            lambda: actor.poll() is not None or learner.progress.env_steps >= steps
        )
        server.close()
        assert (result.reason, result.env_steps >= steps) == ("Interrupted", True)
        return result.env_steps

    (tmp_path / "job.yaml").write_text(dump_job(endless))
    command = [sys.executable, "-m", "rljob_actor", f"--job={tmp_path}/job.yaml"]
    with subprocess.Popen(
        [*command, f"--learner={address}"], cwd=Path(__file__).parents[2]
    ) as actor:
        try:
            train_until(train_until(200) + 200)
        finally:
            actor.terminate()
    # The first is timed before the others are made.
    words = notes.read_text().split()
    assert [word[:4] for word in words] == [
        *("made", "seed", "made", "made"),
        *["seed"] * 6,
        *["clos"] * 3,
    ]
    assert len(set(words)) == 2 + 7
