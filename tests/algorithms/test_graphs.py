"""What a CUDA graph needs of an update, shown on the CPU by replaying a trace of it.

A trace, like a graph, holds the operations of one call and none of the Python around them.
"""

import contextlib
from types import SimpleNamespace

import optree
import pytest
import torch
from pydantic.alias_generators import to_snake
from torch.fx.experimental.proxy_tensor import make_fx

from rljob.algorithms import graphs
from rljob.data import cuda_graphs
from rljob.networks import shapes
from tests.algorithms.support import Feeder, OfflineFeeder


@pytest.fixture
def traces(monkeypatch):
    """Stands tracing in for capture. Tracing refuses to read a tensor's value, as capture does."""
    made = []

    def capture(function):
        state = [tensor for tensor in held() if tensor.is_leaf]
        before, random = [tensor.detach().clone() for tensor in state], torch.get_rng_state()
        results = []
        try:
            trace = make_fx(lambda: results.append(function()) or optree.tree_leaves(results[0]))()
        finally:
            # Tracing runs the operations, and capture does not.
            for tensor, value in zip(state, before, strict=True):
                tensor.detach().copy_(value)
            torch.set_rng_state(random)
        made.append(trace)

        @torch.no_grad()
        def replay():
            for output, value in zip(optree.tree_leaves(results[0]), trace(), strict=True):
                output.copy_(value)

        return replay, results[0]

    def held():
        learning = traces.learning
        return [*learning.network.state_dict().values(), *tensors_in(learning.state_dict())]

    monkeypatch.setattr(cuda_graphs, "capture", capture)
    monkeypatch.setattr(cuda_graphs, "side_stream", contextlib.nullcontext)
    monkeypatch.setattr(shapes, "may_vary", lambda _: False)
    # Its LSTM keeps a workspace only while gradients are on, which they are not in a replay.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    traces = SimpleNamespace(made=made)
    return traces


def tensors_in(tree):
    return [leaf for leaf in optree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def trained(feeder, traces, capturing):
    torch.manual_seed(0)
    with graphs.using("cuda_graph" if capturing else "eager"):
        traces.learning = feeder.learning()
    return feeder.train(traces.learning)


JUMBLE = {
    "environment": {"factory": "tests.learning.envs:Jumble"},
    "model": {"torso": "impalaSmall", "core": {"type": "lstm", "size": 8}},
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "settings", "spec"),
    [
        ("impala", {}, JUMBLE),
        ("appo", {"optimizer": "adam"}, {}),
        ("ppo", {"valueClip": 0.2, "entropyWeight": 0.01, "sequenceLength": 4}, JUMBLE),
        ("dqn", {"targetPeriod": 2, "optimizer": "centeredRmsprop"}, {}),
        ("apex", {"targetPeriod": 2}, {}),
        ("r2d2", {"targetPeriod": 2, "optimizer": "adam"}, {}),
        ("sac", {}, {}),
        ("ddppo", {}, {}),
    ],
)
def test_a_replayed_update_is_the_eager_one_on_later_batches_and_rates(
    traces, caplog, algorithm, settings, spec
):
    feeder = Feeder(algorithm, settings, **spec)
    eager, replayed = (trained(feeder, traces, capturing) for capturing in (False, True))
    assert "eagerly" not in caplog.text
    assert len(traces.made) == 1
    torch.testing.assert_close(replayed, eager, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("algorithm", ["ppo", "appo", "dqn", "sac"])
def test_a_replayed_update_follows_scheduled_settings(traces, caplog, algorithm):
    feeder = Feeder(algorithm, {"optimizer": "adam"} if algorithm != "sac" else {})
    settings = feeder.policy.algorithm.settings
    names = set(settings.schedulable) - {"targetKl", "epochs", "targetPeriod", "replayRatio"}

    def scheduled(mode):
        torch.manual_seed(0)
        with graphs.using(mode):
            traces.learning = learning = feeder.learning()
        learning.scheduled_settings, update = set(map(to_snake, names)), learning.update

        def changing(budget_spent):
            learning.change_settings(
                settings.scheduled(dict.fromkeys(names, 0.1 - budget_spent / 20))
            )
            return update(budget_spent)

        learning.update = changing
        return feeder.train(learning, updates=7)

    torch.testing.assert_close(scheduled("cuda_graph"), scheduled("eager"), atol=1e-3, rtol=1e-3)
    assert ("eagerly" in caplog.text, len(traces.made)) == (False, 1)


class Curious(torch.nn.Module):
    def __init__(self, space):
        super().__init__()

    def forward(self, observations):
        return observations * 2 if observations.sum() > 0 else observations


def test_a_model_that_cannot_be_captured_runs_eagerly_and_the_log_says_so_once(traces, caplog):
    feeder = Feeder("impala", {}, model={"torso": f"{__name__}:Curious"})
    eager, attempted = (trained(feeder, traces, capturing) for capturing in (False, True))
    assert caplog.text.count("runs eagerly") == 1
    torch.testing.assert_close(attempted, eager)


@pytest.mark.parametrize("algorithm", ["bc", "iql"])
def test_a_replayed_offline_update_is_the_eager_one(traces, caplog, algorithm, tmp_path):
    feeder = OfflineFeeder(algorithm, tmp_path)
    eager, replayed = (trained(feeder, traces, capturing) for capturing in (False, True))
    assert ("eagerly" in caplog.text, len(traces.made)) == (False, 1)
    torch.testing.assert_close(replayed, eager, atol=1e-5, rtol=1e-4)
