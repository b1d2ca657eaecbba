import numpy as np
import pytest
from gymnasium.spaces import Discrete

from rljob.errors import TrainingError
from rljob.rollout.episodes import EpisodeTracker
from tests.envs.support import SEED, Scripted, Walk, batch, register


def scored(envs, keys, actions):
    score = EpisodeTracker(envs.reset(SEED)["p"], keys)
    for row in actions:
        score.count(envs.step({"p": np.array(row)})["p"])
    return score


@pytest.mark.parametrize("form", ["plain", "auto"])
def test_an_episode_is_scored_once_with_the_info_of_its_last_step(monkeypatch, form):
    register(monkeypatch, Walk)
    score = scored(batch(id="Test-v0", vectorization=form), ["total", "absent"], [[2, 0]] * 6)
    episodes = score.take()
    assert episodes.returns.tolist() == [5, 5, 2.5]
    assert episodes.lengths.tolist() == [2, 2, 5]
    np.testing.assert_equal(episodes.infos, [[4, np.nan], [4, np.nan], [0, np.nan]])
    assert score.take().infos.shape == (0, 2)


def test_an_info_metric_must_be_a_number(monkeypatch):
    last = {"terminated": True, "info": {"won": "yes"}}
    register(monkeypatch, lambda: Scripted(lambda _: last, Discrete(2)))
    with pytest.raises(TrainingError, match=r"infoMetrics: info\['won'\] is 'yes', not a number"):
        scored(batch(id="Test-v0", vectorization="plain"), ["won"], [[0, 0]])
