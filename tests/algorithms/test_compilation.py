import logging
import shutil

import pytest
import torch
from torch._inductor import config

from rljob.algorithms import graphs
from tests.algorithms.support import Feeder

pytestmark = pytest.mark.slow


def trained(feeder, mode):
    torch.manual_seed(0)
    with graphs.using(mode):
        learning = feeder.learning()
    return feeder.train(learning)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("ppo", {"valueClip": 0.2, "entropyWeight": 0.01}),
        pytest.param("appo", {}, marks=pytest.mark.long),
        pytest.param("dqn", {"targetPeriod": 2}, marks=pytest.mark.long),
        pytest.param("r2d2", {"targetPeriod": 2}, marks=pytest.mark.long),
        pytest.param("sac", {}, marks=pytest.mark.long),
    ],
)
def test_a_compiled_update_is_the_eager_one_on_later_batches_and_rates(caplog, algorithm, settings):
    caplog.set_level(logging.INFO)
    feeder = Feeder(algorithm, settings)
    eager, compiled = (trained(feeder, mode) for mode in ("eager", "compiled"))
    assert caplog.text.count("compiled the update") == 1
    assert "eagerly" not in caplog.text
    torch.testing.assert_close(compiled, eager, atol=1e-4, rtol=1e-3)


def test_without_a_compiler_no_update_is_lost_and_the_log_names_the_cause(caplog):
    feeder = Feeder("dqn")
    with config.patch({"cpp.cxx": ("absent-compiler",), "force_disable_caches": True}):
        eager, attempted = (trained(feeder, mode) for mode in ("eager", "compiled"))
    assert caplog.text.count("runs eagerly") == 1
    assert "No working C++ compiler" in caplog.text
    torch.testing.assert_close(attempted, eager, atol=1e-5, rtol=1e-4)
