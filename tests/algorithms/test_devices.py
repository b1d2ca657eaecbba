"""Precision, and updates on a GPU. Those that need one skip where there is none."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from rljob import InputError, planning
from rljob.algorithms.qlearning import learning as q_learning
from rljob.envs.agents import agents_of
from rljob.networks import precision
from tests.algorithms.support import Feeder
from tests.support import job, train

GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
CPU = torch.device("cpu")
ALGORITHMS = ["impala", "appo", "apex", "r2d2", "sac"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_update_never_reads_a_value_from_its_device(algorithm, monkeypatch):
    """The device `meta` has shapes and no values, so any such read raises."""

    class Underway:
        def __init__(self, tensor):
            pass

        def arrived(self):
            return False

    monkeypatch.setattr(q_learning, "Download", Underway)
    # That device has no optimiser that takes its rate as a tensor. test_graphs.py covers it.
    for name in ("adam", "rmsprop"):
        monkeypatch.setattr(f"rljob.algorithms.optimizer.{name}", lambda *_, **__: None)
    assert Feeder(algorithm).ready("meta").update(0.0).trained_steps


@GPU
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_update_does_not_wait_for_the_gpu(algorithm):
    learning = Feeder(algorithm).ready("cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        update = learning.update(0.0)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite([float(value) for value in update.metrics.values()]).all()


@GPU
@pytest.mark.parametrize("inference", ["local", "central"])
def test_cartpole_is_learned_on_a_gpu(inference, tmp_path):
    stop = {"meanReturn": 200, "envSteps": 300_000}
    actors = {"inference": inference, "device": "cpu"}
    result = train(tmp_path, learner={"device": "cuda"}, actors=actors, stop=stop)
    assert result.reason == "TargetReached"


@pytest.mark.parametrize(
    ("asked", "hardware", "chosen"),
    [
        ("auto", True, "images"),
        ("auto", False, "float32"),
        ("float32", True, "float32"),
        ("bfloat16", True, "torsos"),
    ],
)
def test_bfloat16_is_taken_only_on_hardware_that_has_it(asked, hardware, chosen, monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: hardware)
    assert precision.choose_precision(asked, CPU) == chosen


def test_a_precision_that_the_machine_lacks_is_refused_by_name(monkeypatch, tmp_path):
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: False)
    with pytest.raises(InputError, match="bfloat16, which this CPU"):
        precision.choose_precision("bfloat16", CPU)
    result = train(tmp_path, learner={"precision": "bfloat16"})
    assert (result.reason, result.updates) == ("InvalidJob", 0)


@pytest.mark.parametrize("kind", ["images", "torsos"])
def test_reduced_precision_is_close_to_full_and_gives_float32(kind):
    env = gym.make("CartPole-v1")
    env.observation_space = gym.spaces.Box(0, 255, (40, 40, 3), np.uint8)
    torch.manual_seed(0)
    _, brains = planning.plan(job(model={"hiddenSizes": [16]}), agents_of(env))
    torso, frames = brains["default"].network.backbone.torso, torch.randint(256, (8, 40, 40, 3))
    exact = torso(frames.byte())
    precision.set_precision(torso, kind)
    reduced = torso(frames.byte())
    assert reduced.dtype == torch.float32
    assert 0 < (reduced - exact).norm() < 0.02 * exact.norm()
    with precision.full_precision([torso]):
        assert torch.equal(torso(frames.byte()), exact)
    assert torch.equal(torso(frames.byte()), reduced)
