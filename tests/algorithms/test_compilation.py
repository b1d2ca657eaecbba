"""A trace and a package do what the update's Python does."""

import pytest
import torch
from pydantic.alias_generators import to_snake

from rljob.execution import Executor, programs
from tests.algorithms.support import Feeder, OfflineFeeder
from tests.execution.support import CPU, compiling, needs_compiler

LSTM = {"hiddenSizes": [8], "core": {"type": "lstm", "size": 4}}
GAME = {"factory": "pettingzoo.classic.tictactoe.tictactoe:raw_env"}
PIXELS = {
    "environment": {"factory": "tests.learning.envs:Guess", "kwargs": {"kind": "image"}},
    "model": {"torso": "impalaSmall"},
    "connectors": {"agent": [{"name": "StackFrames"}]},
}
CASES = {
    "ppo": ("ppo", {"valueClip": 0.2, "entropyWeight": 0.01}, {"environment": "Pendulum-v1"}),
    "appo with masks": ("appo", {}, {"environment": GAME}),
    "impala": ("impala", {"criticWarmupUpdates": 3}, {}),
    "dqn": ("dqn", {"targetPeriod": 2, "optimizer": "centeredRmsprop"}, {}),
    "apex": ("apex", {"targetPeriod": 2}, {}),
    "r2d2": ("r2d2", {"targetPeriod": 2, "returnSteps": 2}, {}),
    "sac": ("sac", {}, {}),
    "xqc": ("xqc", {}, {}),
    "ddppo": ("ddppo", {"horizon": 1}, {}),
    "bc": ("bc",),
    "iql": ("iql",),
}
# CI has time to compile only these. The others are marked `long`.
IN_CI = ("ppo", "dqn", "sac")
MORE = {
    "ppo with an LSTM and targetKl": (
        "ppo",
        {"sequenceLength": 4, "targetKl": 2e-6},
        {"model": LSTM},
    ),
    "impala with an LSTM": ("impala", {}, {"model": LSTM}),
    "impala with pixels": ("impala", {}, PIXELS),
    "dqn with masks": ("dqn", {}, {"environment": GAME}),
    "a user's torso": ("impala", {}, {"model": {"torso": f"{__name__}:Attention"}}),
}


class Attention(torch.nn.Module):
    def __init__(self, space):
        super().__init__()
        self.tokens = torch.nn.Parameter(torch.randn(space.shape[0], 8))
        self.attend = torch.nn.MultiheadAttention(8, num_heads=2, batch_first=True)

    def forward(self, observation):
        tokens = observation[..., None] * self.tokens
        return self.attend(tokens, tokens, tokens, need_weights=False)[0].flatten(1)


class Curious(torch.nn.Module):
    def __init__(self, space):
        super().__init__()

    def forward(self, observations):
        return observations * 2 if observations.sum() > 0 else observations


@pytest.fixture(autouse=True)
def _same_noise(monkeypatch):
    """A trace draws what the Python would, and not many calls' numbers at once."""

    def draw(program):
        for each, rows in program._noise:
            each.function(rows.shape, out=rows)

    monkeypatch.setattr(programs, "_MOST_DRAWN_CALLS", 1)
    monkeypatch.setattr(programs.Program, "_draw", draw)


def feeder_of(name, folder):
    torch.manual_seed(0)
    algorithm, *rest = (CASES | MORE)[name]
    return Feeder(algorithm, rest[0], **rest[1]) if rest else OfflineFeeder(algorithm, folder)


def trained(feeder, executor, prepare=lambda learning: None):
    torch.manual_seed(0)
    prepare(learning := feeder.learning(executor=executor))
    return feeder.train(learning), learning


@pytest.mark.parametrize("name", CASES | MORE)
def test_a_traced_update_is_the_eager_one_on_later_batches_and_rates(name, tmp_path, caplog):
    caplog.set_level("INFO", "rljob.execution")
    feeder = feeder_of(name, tmp_path)
    (eager, _), (traced, _) = (trained(feeder, each) for each in (None, Executor(CPU)))
    assert "eagerly" not in caplog.text
    torch.testing.assert_close(traced, eager, atol=1e-5, rtol=1e-4)


@pytest.mark.slow
@needs_compiler
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in IN_CI else pytest.mark.long) for name in CASES | MORE],
)
def test_a_compiled_update_is_the_eager_one_on_later_batches_and_rates(name, tmp_path, caplog):
    feeder = feeder_of(name, tmp_path)
    (eager, _), (compiled, learning) = (trained(feeder, each) for each in (None, compiling()))
    assert learning.updates.scan.is_compiled, caplog.text
    assert "eagerly" not in caplog.text
    torch.testing.assert_close(compiled, eager, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_one_trace_follows_every_scheduled_setting(name, tmp_path, caplog):
    caplog.set_level("INFO", "rljob.execution")
    feeder = feeder_of(name, tmp_path)
    settings = feeder.policy.algorithm.settings
    names = set(settings.schedulable) - {"targetKl", "epochs", "targetPeriod", "replayRatio"}

    def schedule(learning):
        learning.scheduled_settings, update = set(map(to_snake, names)), learning.update

        def changing(budget_spent):
            values = dict.fromkeys(names, 0.1 - budget_spent / 20)
            learning.change_settings(settings.scheduled(values))
            return update(budget_spent)

        learning.update = changing

    (eager, _), (traced, _) = (trained(feeder, each, schedule) for each in (None, Executor(CPU)))
    assert "eagerly" not in caplog.text
    torch.testing.assert_close(traced, eager, atol=1e-3, rtol=1e-3)


def test_a_model_that_cannot_be_traced_trains_eagerly_and_the_log_says_so_once(caplog):
    feeder = Feeder("ppo", {}, model={"torso": f"{__name__}:Curious"})
    (eager, _), (tried, _) = (trained(feeder, each) for each in (None, compiling()))
    assert caplog.text.count("runs eagerly") == 1
    torch.testing.assert_close(tried, eager)
