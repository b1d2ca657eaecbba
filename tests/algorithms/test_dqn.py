import pytest
import torch

from rljob.algorithms.dqn.learning import DqnLearning
from rljob.algorithms.qlearning.losses import pick
from rljob.storage import runs
from tests.algorithms.support import Feeder
from tests.learner.small import small
from tests.support import train


def test_the_actors_rate_of_exploration_falls_over_its_share_of_the_budget(tmp_path, monkeypatch):
    rates, add = [], DqnLearning.add

    def noting(learning, unroll, actor):
        rates.append((learning.replay.env_steps, *set(unroll.extras["epsilon"].ravel().tolist())))
        add(learning, unroll, actor)

    monkeypatch.setattr(DqnLearning, "add", noting)
    settings = {"epsilon": 0.9, "finalEpsilon": 0.1, "explorationFraction": 0.5}
    train(tmp_path, **small("dqn", 2000, settings))
    for steps, rate in rates:
        assert rate == pytest.approx(max(0.1, 0.9 - 0.8 * steps / 1000), abs=0.07)
    assert runs.ProgressReader(tmp_path).new_rows()[-1]["epsilon"] == 0.1


@pytest.mark.parametrize("double", [False, True])
def test_only_a_double_target_lets_the_trained_network_choose_the_next_action(double):
    learning = Feeder("dqn", {"double": double, "returnSteps": 1, "discount": 0.5}).ready("cpu")
    for network in (learning.network, learning.target.network):
        torch.nn.init.normal_(network.streams[-1].weight)
    batch = learning.replay.everything().to(learning.device)
    own, target = (
        each(batch.inputs())[0][1] for each in (learning.network, learning.target.network)
    )
    later = pick(target, own.argmax(-1)) if double else target.amax(-1)
    assert (own.argmax(-1) != target.argmax(-1)).any()
    wanted = batch.reward[0] + 0.5 * ~batch.terminated[0] * later
    torch.testing.assert_close(learning.errors(batch, learning.settings).targets[0], wanted)


@pytest.mark.parametrize(("duelling", "outputs"), [(False, 2), (True, 3)])
def test_only_a_duelling_network_has_an_output_for_the_state(duelling, outputs):
    learning = Feeder("dqn", {"duelling": duelling}).ready("cpu")
    assert learning.network.streams[-1].out_features == outputs
    assert learning.update(0).trained_steps
