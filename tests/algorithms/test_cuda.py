"""Everything that needs a GPU. `python -m benchmarks.gpu` runs these first."""

import numpy as np
import optree
import pytest
import torch

from rljob import Policy
from rljob.algorithms import graphs
from rljob.storage import runs
from tests.algorithms.support import Feeder
from tests.learner.small import SETTINGS, small
from tests.support import train

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device"),
]
BUILT_IN = [name for name in SETTINGS if name != "custom"]
JUMBLE = {
    "environment": {"factory": "tests.learning.envs:Jumble"},
    "model": {"torso": "impalaSmall", "core": {"type": "lstm", "size": 8}},
}


@pytest.mark.parametrize("algorithm", [name for name in BUILT_IN if name != "ddppo"])
def test_an_update_does_not_wait_for_the_gpu(algorithm):
    learning = Feeder(algorithm).ready("cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        update = learning.update(0.0)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite([float(value) for value in update.metrics.values()]).all()


@pytest.mark.parametrize("algorithm", ["apex", "r2d2", "sac"])
def test_a_replay_on_the_gpu_gives_the_items_of_one_on_the_host(algorithm):
    feeder = Feeder(algorithm)
    host, gpu = (feeder.ready(device).replay.everything() for device in ("cpu", "cuda"))
    assert gpu.observation.is_cuda
    optree.tree_map(
        np.testing.assert_array_equal, host, gpu._replace(observation=gpu.observation.cpu())
    )


@pytest.mark.parametrize(("algorithm", "spec"), [("impala", JUMBLE), ("appo", {})])
def test_a_graph_and_the_eager_gpu_make_the_cpus_update(algorithm, spec, caplog, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    feeder, metrics = Feeder(algorithm, **spec), []
    for device, capturing in (("cpu", False), ("cuda", False), ("cuda", True)):
        torch.manual_seed(0)
        with graphs.using("cuda_graph" if capturing else "eager"):
            metrics.append(feeder.train(feeder.learning(device))[1])
    assert "eagerly" not in caplog.text
    np.testing.assert_allclose(metrics[1:], [metrics[0]] * 2, rtol=0.02, atol=2e-3)


@pytest.mark.parametrize("cuda_graphs", [False, True])
@pytest.mark.parametrize("algorithm", SETTINGS)
def test_every_algorithm_trains_and_resumes_on_the_gpu(algorithm, cuda_graphs, tmp_path, caplog):
    learner = {"device": "cuda", "cudaGraphs": cuda_graphs}
    first, second = (train(tmp_path, **small(algorithm, n, learner=learner)) for n in (300, 500))
    assert (first.reason, second.reason) == ("BudgetSpent",) * 2, first.message + second.message
    assert 3 < first.updates < second.updates < 2.5 * first.updates
    assert not [record for record in caplog.records if record.name.startswith("rljob")]
    env = runs.make_env(tmp_path)
    assert Policy.load(tmp_path / "policy").act(env.reset()[0]) in env.action_space


@pytest.mark.parametrize(
    ("actors", "cuda_graphs"),
    [({"device": "cuda"}, False), ({"inference": "central"}, True)],
)
def test_cartpole_is_learned_on_a_gpu(actors, cuda_graphs, tmp_path):
    learner, stop = {"device": "cuda", "cudaGraphs": cuda_graphs}, {"meanReturn": 200}
    result = train(tmp_path, learner=learner, actors=actors, stop=stop | {"envSteps": 300_000})
    assert result.reason == "TargetReached", result.message
